// The reader's marks on labels, kept by the browser and saved for `convert --fixes`.

const COLUMNS = "action image split class new_class xmin ymin xmax ymax unit shape points".split(
  " ",
);

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
function csvCell(value) {
  if (typeof value === "number") return value;
  const text = /^'*[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

export class Marks extends EventTarget {
  rows = new Map();
  isKept = true;

  constructor(page) {
    super();
    this.page = page;
    this.storageKey = `evalkit-marks-${page.labels}`;
    this.load();
    // Another tab on the same labels would otherwise have its marks overwritten.
    addEventListener("storage", () => {
      this.load();
      this.dispatchEvent(new Event("change"));
    });
  }

  load() {
    try {
      this.rows = new Map(JSON.parse(localStorage.getItem(this.storageKey)));
    } catch {
      this.isKept = false;
    }
  }

  // In the labels' own unit.
  placeOf(subject) {
    const inFractions = this.page.unit === "fractions";
    const [width, height] = inFractions ? subject.image.frame : [1, 1];
    const [x, y, across, down] = subject.xywh;
    const short = (number) => Number(number.toFixed(inFractions ? 6 : 2));
    return {
      image: subject.image.name,
      split: subject.image.split,
      class: subject.name,
      xmin: short(x / width),
      ymin: short(y / height),
      xmax: short((x + across) / width),
      ymax: short((y + down) / height),
      unit: this.page.unit,
    };
  }

  keyOf(subject) {
    return JSON.stringify([
      subject.isObject && subject.key,
      ...Object.values(this.placeOf(subject)),
    ]);
  }

  on(subject) {
    return this.rows.get(this.keyOf(subject));
  }

  concern(subject) {
    return Boolean(this.on(subject) ?? (subject.partner && this.on(subject.partner)));
  }

  // An action of null takes the mark away.
  set(subject, action, newClass = "") {
    const shape = subject.points ? this.page.shape : "";
    const row = { action, ...this.placeOf(subject), new_class: newClass, shape };
    this.store(this.keyOf(subject), action && { ...row, points: subject.points });
  }

  store(key, row) {
    if (row) this.rows.set(key, row);
    else this.rows.delete(key);
    try {
      localStorage.setItem(this.storageKey, JSON.stringify([...this.rows]));
    } catch {
      this.isKept = false;
    }
    this.dispatchEvent(new Event("change"));
  }

  get csv() {
    const line = (row) => COLUMNS.map((name) => csvCell(row[name])).join(",");
    // The byte order mark tells Excel that it is UTF-8.
    return `\ufeff${[COLUMNS.join(","), ...[...this.rows.values()].map(line)].join("\r\n")}\r\n`;
  }
}
