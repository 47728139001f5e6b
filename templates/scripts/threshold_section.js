// The threshold section, and the class table that follows it.
import { all, download, fill, one, part } from "./dom.js";
import { BEYOND } from "./sweep.js";
import { OVERALL } from "./thresholds.js";
import { stopAt, Tuner, thresholdFor } from "./tuner.js";
import { rateText, say, thousands } from "./words.js";

export function bindThresholdSection(section, model, page) {
  const { thresholds } = model;
  const tuner = new Tuner(one(".tuner", section), page.floors);
  const scope = part("scope", section);
  const onClick = (name, action) => part(name, section).addEventListener("click", action);

  scope.addEventListener("change", () => tuner.attach(thresholds, Number(scope.value)));
  for (const button of all("[data-threshold]", section)) {
    button.addEventListener("click", () => {
      scope.value = OVERALL;
      tuner.attach(thresholds, OVERALL);
      const threshold = Number(button.dataset.threshold);
      if (thresholds.covers(threshold)) tuner.choose(threshold);
      else tuner.tell(say("beyond"));
    });
  }
  onClick("each", () => {
    const changes = [...thresholds.classes].map(([label, { best }]) => {
      const threshold = tuner.goal ? thresholdFor(thresholds.sweeps.get(label), tuner.goal) : best;
      const isKnown = threshold !== null && threshold !== BEYOND && thresholds.covers(threshold);
      return [label, isKnown ? threshold : null];
    });
    thresholds.set(changes);
    const left = changes.filter(([, threshold]) => threshold === null).length;
    tuner.tell(left ? say("some_left", { count: thousands(left) }) : "");
  });
  onClick("reset", () => {
    tuner.forget();
    thresholds.reset();
  });
  onClick("save", () => {
    const classes = [...thresholds.classes.keys()].map((l) => [page.names[l], thresholds.of(l)]);
    const saved = { model: model.name, overall: thresholds.overall };
    const text = JSON.stringify({ ...saved, classes: Object.fromEntries(classes) }, null, 2);
    download("thresholds.json", `${text}\n`, "application/json");
  });

  const moveMarker = markerMover(one("[data-travels]", section), thresholds.scores);
  const show = () => {
    tuner.show();
    moveMarker(thresholds.overall);
    const { found, missed, falseAlarms, precision } = thresholds.together;
    const together = {
      count: thousands(thresholds.own.size),
      found: thousands(found),
      missed: thousands(missed),
      false: thousands(falseAlarms),
      precision: rateText(precision, page.floors),
    };
    fill(section, { together: thresholds.own.size ? say("together", together) : "" });
  };
  tuner.attach(thresholds, OVERALL);
  thresholds.addEventListener("change", show);
  show();
}

// The chart's axis has the slider's stops evenly spaced.
function markerMover(marker, { stops, confidence }) {
  const last = Math.max(stops.length - 1, 1);
  const place = (threshold) => Math.min(stopAt(stops, threshold), last) / last;
  return (threshold) => {
    const shift = (place(threshold) - place(confidence)) * marker.dataset.travels;
    marker.setAttribute("transform", `translate(${shift})`);
  };
}

export function bindClassTable(section, thresholds) {
  const rows = all("tr[data-label]", section);
  const show = () => {
    for (const row of rows) {
      const label = Number(row.dataset.label);
      const at = thresholds.at(label);
      const counts = { found: at.found, missed: at.missed, false: at.falseAlarms };
      for (const [name, count] of Object.entries(counts)) {
        part(name, row).dataset.value = count;
        part(name, row).textContent = thousands(count);
      }
      const own = thresholds.own.get(label);
      fill(row, { own: own === undefined ? "" : say("at", { threshold: own }) });
    }
    fill(section, { confidence: thresholds.overall });
  };
  thresholds.addEventListener("change", show);
  if (thresholds.overall !== thresholds.scores.confidence) show();
}
