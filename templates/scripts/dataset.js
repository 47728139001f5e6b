// The dataset page reads without its script, which adds sorting and search.
import { all, showScripted } from "./dom.js";
import { bindTables } from "./tables.js";

const MOST_PRINTED = 200;

bindTables(document);
showScripted(document);
addEventListener("beforeprint", () => {
  for (const list of all("details")) list.open ||= all("li", list).length <= MOST_PRINTED;
});
document.body.dataset.ready = "";
