// The page reads without this script. It adds sorting, search, the slider and enlarging.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const thousands = (number) => number.toLocaleString("en-US");

function sortBy(header) {
  const table = header.closest("table");
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  all("[aria-sort]", table).forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = header.cellIndex ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const rows = [...table.tBodies[0].rows].map((row) => [row.cells[header.cellIndex].dataset.value, row]);
  // Undefined values go last either way.
  rows.sort(([a], [b]) => (a === "") - (b === "") || sign * order(a, b));
  rows.forEach(([, row]) => table.tBodies[0].append(row));
}

for (const header of all("[data-sortable]")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortBy(header));
  header.append(button);
}

for (const input of all("[data-filters]")) {
  const rows = [...document.getElementById(input.dataset.filters).tBodies[0].rows];
  const status = input.closest("p").querySelector("output");
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    rows.forEach((row) => (row.hidden = !row.cells[0].dataset.value.toLowerCase().includes(wanted)));
    const shown = rows.filter((row) => !row.hidden).length;
    const words = status.dataset.words.replace("{shown}", thousands(shown));
    status.textContent = wanted && words.replace("{all}", thousands(rows.length));
  });
}

for (const slider of all("#slider")) {
  const counts = JSON.parse(document.getElementById("explorer").dataset.counts);
  const share = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "–");
  slider.addEventListener("input", () => {
    const step = Math.round((slider.value - counts.min) / counts.step);
    const [found, falseAlarms] = [counts.found[step], counts.falseAlarms[step]];
    const figures = {
      confidence: slider.value,
      found: thousands(found),
      missed: thousands(counts.objects - found),
      false: thousands(falseAlarms),
      recall: share(found, counts.objects),
      precision: share(found, found + falseAlarms),
    };
    for (const [name, text] of Object.entries(figures)) {
      document.getElementById(`at-${name}`).textContent = text;
    }
  });
}

const dialog = document.getElementById("enlarged");
dialog.addEventListener("click", () => dialog.close());
for (const element of all("[data-enlarges]")) {
  const enlarge = () => {
    const copy = document.createElement("div");
    copy.append(...element.cloneNode(true).childNodes);
    dialog.lastElementChild.replaceWith(copy);
    dialog.showModal();
  };
  Object.assign(element, { tabIndex: 0, role: "button", ariaLabel: element.dataset.enlarges });
  element.addEventListener("click", enlarge);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    enlarge();
  });
}

all("[data-needs-script]").forEach((element) => (element.hidden = false));
