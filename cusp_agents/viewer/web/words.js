// Figures and small labels, written the same way in every view.
import { h } from "./dom.js";
import { explanation } from "./terms.js";

export const PATTERNS = {
  agree: ["●", "agree"],
  unsure: ["◐", "each unsure"],
  conflict: ["◆", "conflict"],
  wording: ["◇", "wordings differ"],
  saturated: ["▒", "saturated"],
  no_score: ["○", "no score"],
};

// An exact half goes to the even digit, as it does in the terminal.
export function decimals(value, digits) {
  const half = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  return (half ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value).toFixed(digits);
}

export const fixed = (value) => (value == null ? "–" : decimals(value, 2));
export const percent = (value) => (value == null ? "–" : `${decimals(100 * value, 0)}%`);
export const tally = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${tally(n)} ${noun}${n === 1 ? "" : "s"}`;
export const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

const SIGNS = { right: "✓", wrong: "✗", unsettled: "?" };

// The grade of a row, a page or a stored answer. It is null for an unlabelled one.
export function gradeOf({ correct, unsettled, graded_by }) {
  if (correct == null) return null;
  if (unsettled || graded_by === "unsettled") return "unsettled";
  return correct ? "right" : "wrong";
}

export function grade(answer, long = false) {
  const word = gradeOf(answer);
  if (!word) return null;
  const sign = SIGNS[word];
  return h(`span.grade.${word}`, { title: word }, long ? `${sign} ${word}` : sign);
}

export function patternChip(pattern) {
  const name = pattern in PATTERNS ? pattern : "no_score";
  return h(`span.chip.${name}`, PATTERNS[name].join(" "));
}

export function meter(value) {
  const bar = h("span.meter", h("i", { style: { width: percent(Math.min(Math.max(value ?? 0, 0), 1)) } }));
  return h("span.metered", fixed(value), bar);
}

export const problem = (text) => h("p.problem", { role: "status" }, text);
export const tile = (label, ...value) => h("div.tile", h("span", label, explanation(label)), h("div", value));
export const amount = (value, remark) => h("span.estimate", h("b", value), " ", h("small", remark));
