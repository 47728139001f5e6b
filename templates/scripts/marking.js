// The controls that mark a label, and the list of marks.
import { copyOf, download, fill, part } from "./dom.js";
import { say, shown, thousands } from "./words.js";

// Gives a function that turns the controls to a case.
export function bindMarking(root, { marks, names, labelled }) {
  let subject = null;
  const [add, remove, relabel, change] = ["add", "remove", "relabel", "change"].map((name) =>
    part(name, root),
  );
  const isRelabelled = () => marks.on(subject.partner)?.new_class === subject.name;
  const isRemoved = () => marks.on(subject)?.action === "remove";
  change.append(...labelled.map((label) => new Option(shown(names[label]), label)));

  add.addEventListener("click", () => marks.set(subject, marks.on(subject) ? null : "add"));
  remove.addEventListener("click", () => marks.set(subject, isRemoved() ? null : "remove"));
  relabel.addEventListener("click", () => {
    marks.set(subject.partner, isRelabelled() ? null : "change", subject.name);
  });
  change.addEventListener("change", () => {
    const label = Number(change.value);
    marks.set(subject, label === subject.label ? null : "change", names[label]);
  });

  const show = (next = subject) => {
    subject = next;
    if (!subject) return;
    // The labels cannot take a class that they do not have.
    root.classList.toggle("foreign", !labelled.includes(subject.label));
    add.hidden = subject.isObject;
    relabel.hidden = subject.kind !== "cls";
    remove.hidden = change.parentElement.hidden = !subject.isObject;
    add.setAttribute("aria-pressed", Boolean(marks.on(subject)));
    remove.setAttribute("aria-pressed", isRemoved());
    relabel.setAttribute("aria-pressed", !relabel.hidden && isRelabelled());
    const newClass = marks.on(subject)?.new_class;
    change.value = newClass ? names.indexOf(newClass) : subject.label;
    const name = shown(subject.name);
    fill(root, { add: say("add", { name }), relabel: say("relabel", { name }) });
  };
  marks.addEventListener("change", () => show());
  return show;
}

export function bindMarkList(root, marks) {
  part("save", root).addEventListener("click", () => download("fixes.csv", marks.csv, "text/csv"));
  const itemOf = ([key, row]) => {
    const names = { name: shown(row.class), other: shown(row.new_class), image: shown(row.image) };
    const item = fill(copyOf("mark-template"), { mark: say(`mark_${row.action}`, names) });
    part("undo", item).addEventListener("click", () => {
      marks.store(key, null);
      root.focus();
    });
    return item;
  };
  const show = () => {
    part("marks", root).replaceChildren(...[...marks.rows].map(itemOf));
    part("save", root).disabled = !marks.rows.size;
    part("unkept", root).hidden = marks.isKept;
    fill(root, { count: thousands(marks.rows.size) });
  };
  marks.addEventListener("change", show);
  show();
}
