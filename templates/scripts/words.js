// Numbers as the templates' filters write them, and the sentences of words.html.

const WORDS = JSON.parse(document.body.dataset.words);
const NO_VALUE = "–";

export const thousands = (number) => number.toLocaleString("en-US");

export function say(key, values = {}) {
  return WORDS[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

// Python rounds an exact half to the even digit, and toFixed rounds it up.
function fixed(value, digits) {
  const exact = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  const settings = { ...exact, roundingMode: "halfEven", useGrouping: false };
  return new Intl.NumberFormat("en-US", settings).format(value.toFixed(60));
}

export function rateText(share, floors = []) {
  if (share === null) return NO_VALUE;
  if (share > 1e-11 && share * 100 < 0.05) return "<0.1%";
  if (share < 1 - 1e-11 && 100 - share * 100 <= 0.05) return ">99.9%";
  const missed = [...floors, Number(fixed(share, 2))].filter((floor) => share < floor - 1e-12);
  const reachesAny = (digits) => missed.some((floor) => fixed(share, digits + 2) >= floor - 1e-12);
  let digits = 1;
  while (digits < 10 && reachesAny(digits)) digits += 1;
  return `${fixed(share * 100, digits)}%`;
}

export function scoreText(score) {
  if (Number.isNaN(score)) return NO_VALUE;
  let digits = score > 0.9 && score < 1 ? 3 : 2;
  while (digits < 6 && score > 0 && score < 1 && fixed(score, digits) % 1 === 0) digits += 1;
  return fixed(score, digits);
}

// As people type them: with a decimal comma, or spaces around. NaN if it is no number.
export function typedNumber(text) {
  return text.trim() ? Number(text.replace(",", ".")) : Number.NaN;
}

// 90, 90% and 0.9 are one share.
export function typedShare(text) {
  const digits = text.replace("%", "").replace(",", ".").trim();
  const isPercent = text.includes("%") || Number(digits) > 1;
  const share = isPercent ? Number(`${digits}e-2`) : typedNumber(digits);
  return share >= 0 && share <= 1 ? share : Number.NaN;
}

// Signs that would reorder the text around them are spelt out.
export function shown(name) {
  const spelt = (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return name.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, spelt);
}
