// Sorting and searching tables.
import { all, one } from "./dom.js";
import { say, thousands } from "./words.js";

function sortBy(header) {
  const table = header.closest("table");
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const order = header.cellIndex ? (a, b) => a - b : byName;
  const [body] = table.tBodies;
  const rows = [...body.rows].map((row) => [row.cells[header.cellIndex].dataset.value, row]);
  // Undefined values go last either way.
  rows.sort(([a], [b]) => (a === "") - (b === "") || sign * order(a, b));
  for (const [, row] of rows) body.append(row);
}

export function bindTables(root) {
  for (const header of all("[data-sortable]", root)) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    button.addEventListener("click", () => sortBy(header));
    header.append(button);
  }
  for (const input of all("[data-filters]", root)) {
    const rows = [...one(`#${input.dataset.filters}`, root).tBodies[0].rows];
    input.addEventListener("input", () => {
      const text = input.value.trim();
      const fits = (row) => row.cells[0].dataset.value.toLowerCase().includes(text.toLowerCase());
      for (const row of rows) row.hidden = !fits(row);
      const counts = { shown: thousands(rows.filter(fits).length), all: thousands(rows.length) };
      one("output", input.closest("p")).textContent = text && say("filtered", { ...counts, text });
    });
  }
}
