// The report reads without its script. This starts what the script adds, and follows links to it.
import { casesOf } from "./cases.js";
import { ClassView } from "./class_view.js";
import { all, one, showScripted } from "./dom.js";
import { bindExplorer } from "./explorer.js";
import { bindMarkList } from "./marking.js";
import { Marks } from "./marks.js";
import { unpacked } from "./packed.js";
import { bindTables } from "./tables.js";
import { bindClassTable, bindThresholdSection } from "./threshold_section.js";
import { Thresholds } from "./thresholds.js";
import { Viewer } from "./viewer.js";

async function modelOf(data, number, page) {
  const holder = one(`[data-model="${number}"]`);
  const root = holder.content ? document.adoptNode(holder.content.firstElementChild) : holder;
  const thresholds = new Thresholds(await unpacked(data.scores), page.kinds);
  const model = { number, root, thresholds, name: data.name, confusions: data.confusions };
  return Object.assign(model, casesOf(await unpacked(data.cases), model, page));
}

// A user's own templates may leave any section out.
function bindSections(model, page) {
  const within = (selector, bind) => all(selector, model.root).map(bind)[0];
  bindTables(model.root);
  within("#threshold:has(.tuner)", (section) => bindThresholdSection(section, model, page));
  within("#classes:has([data-label])", (section) => bindClassTable(section, model.thresholds));
  if (page.viewer) within("#marks", (panel) => bindMarkList(panel, page.marks));
  if (page.viewer) model.filter = within("#photos:has(form)", (s) => bindExplorer(s, model, page));
  within("[data-shows]", (select) =>
    select.addEventListener("change", () => {
      showModel(page.models[select.value], page);
      select.value = model.number;
      one("[data-shows]", page.shown.root).focus({ preventScroll: true });
    }),
  );
  showScripted(model.root);
  model.isBound = true;
}

function showModel(model, page) {
  if (model === page.shown) return;
  // The reader stays at the section that they are in.
  const section = all("section", page.shown.root).find(
    (s) => s.getBoundingClientRect().bottom > 90,
  );
  const top = section?.getBoundingClientRect().top;
  page.shown.root.replaceWith(model.root);
  page.shown = model;
  if (!model.isBound) bindSections(model, page);
  const same = section?.id && one(`#${section.id}`, model.root);
  if (same) scrollBy(0, same.getBoundingClientRect().top - top);
}

function follow(event, page) {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  const { explore, ofLabel, ofModel } = link.dataset;
  if (ofModel) showModel(page.models[ofModel], page);
  if (explore) {
    page.classView?.dialog.close();
    page.shown.filter?.({ label: ofLabel, ...JSON.parse(explore) });
  } else if (openClassAt(link.hash, page)) event.preventDefault();
}

function openClassAt(hash, page) {
  const label = /^#class-(\d+)$/.exec(hash)?.[1];
  if (!label || !page.classView || !one(hash, page.shown.root)) return false;
  page.classView.open(page.shown, Number(label));
  return true;
}

async function start() {
  const page = await unpacked(JSON.parse(one("#data").dataset.page));
  page.models = await Promise.all(page.models.map((data, number) => modelOf(data, number, page)));
  page.shown = page.models.find((model) => model.root.isConnected);
  page.marks = new Marks(page);
  page.viewer = one("#viewer") && new Viewer(one("#viewer"), page);
  page.classView = one("#class-view") && new ClassView(one("#class-view"), page);
  bindSections(page.shown, page);
  showScripted(document);
  document.addEventListener("click", (event) => follow(event, page));
  for (const dialog of all("dialog")) {
    dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());
  }
  openClassAt(location.hash, page);
  document.body.dataset.ready = "";
}

start();
