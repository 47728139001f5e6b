// The mistakes explorer: filters over the cases, at the thresholds in use.
import { MISSES } from "./cases.js";
import { fill, one } from "./dom.js";
import { Grid } from "./grid.js";
import { rateText, say, thousands, typedNumber } from "./words.js";

const CROPS_PER_PAGE = 36;

const KIND_TESTS = {
  "": (subject) => subject.isMistake,
  miss: (subject) => MISSES.includes(subject.state),
  false: (subject) => subject.isMistake && !subject.isObject,
  suspect: (subject) => subject.state !== null && subject.isSuspect,
};

// "fixed" or "broken", between the incumbent and the model shown; or else the leading candidate.
function changeOf(subject, page) {
  if (!subject.isObject || subject.state === null) return null;
  const candidate = subject.model.number ? subject.model : page.models[page.candidate];
  const isFound = (model) => model.cases[subject.index].state === "found";
  if (isFound(candidate) === isFound(page.models[0])) return null;
  return isFound(candidate) ? "fixed" : "broken";
}

function testsOf({ label, kind, size, group, change, lowest, highest }, page) {
  const [low, high] = [typedNumber(lowest), typedNumber(highest)];
  const tests = [
    (kind || !change) && (KIND_TESTS[kind] ?? ((subject) => subject.state === kind)),
    label && ((subject) => subject.label === Number(label)),
    size && ((subject) => subject.size === Number(size)),
    group && ((subject) => subject.image.groups.includes(Number(group))),
    change && ((subject) => changeOf(subject, page) === change),
    Number.isFinite(low) && ((subject) => subject.confidence >= low),
    Number.isFinite(high) && ((subject) => subject.confidence <= high),
  ];
  return tests.filter(Boolean);
}

export function shareOf(pictured, point) {
  const mistakes = point.missed + point.falseAlarms;
  const counts = { pictured: thousands(pictured), mistakes: thousands(mistakes) };
  if (!mistakes) return say("no_mistakes");
  if (pictured >= mistakes) return say("all_pictured", counts);
  return say("some_pictured", { ...counts, share: rateText(pictured / mistakes) });
}

// Gives a function that sets the filters.
export function bindExplorer(section, model, page) {
  const form = one("form", section);
  const grid = new Grid(section, CROPS_PER_PAGE, page);
  const { thresholds, listed } = model;
  const show = () => {
    const tests = testsOf(Object.fromEntries(new FormData(form)), page);
    const matching = listed.filter((subject) => tests.every((test) => test(subject)));
    grid.show(matching);
    const pictured = listed.filter((each) => each.isMistake);
    const where = thresholds.own.size ? "at_own" : "at_overall";
    fill(section, {
      where: say(where, { threshold: thresholds.overall }),
      share: shareOf(pictured.length, thresholds.together),
      matching: say("matching", { count: thousands(matching.length) }),
    });
  };
  const filter = (filters) => {
    for (const input of form.elements) if (input.name) input.value = filters[input.name] ?? "";
    show();
  };
  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  one("button", form).addEventListener("click", () => filter({}));
  for (const each of page.models) each.thresholds.addEventListener("change", show);
  section.classList.add("explorable");
  show();
  return filter;
}
