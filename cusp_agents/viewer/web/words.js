// Figures and small labels, written the same way in every view.
import { h } from "./dom.js";

export const PATTERNS = {
  agree: ["●", "agree"],
  unsure: ["◐", "each unsure"],
  conflict: ["◆", "conflict"],
  saturated: ["▒", "saturated"],
  no_score: ["○", "no score"],
};

export const fixed = (value) => (value == null ? "–" : value.toFixed(2));
export const percent = (value) => (value == null ? "–" : `${Math.round(100 * value)}%`);
export const signed = (value) => (value == null ? "–" : (value < 0 ? "−" : "+") + fixed(Math.abs(value)));
export const points = (value) => `${value < 0 ? "−" : "+"}${Math.abs(100 * value).toFixed(1)}`;
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function estimated(estimate, write = fixed) {
  if (estimate?.value == null) return h("span.muted", { title: "undefined on these questions" }, "–");
  const ends = estimate.low == null ? "" : `${write(estimate.low)} to ${write(estimate.high)}`;
  return h("span.estimate", h("b", write(estimate.value)), " ", h("small", ends));
}

export function grade(correct, long = false) {
  if (correct == null) return null;
  const [sign, word] = correct ? ["✓", "right"] : ["✗", "wrong"];
  return h(`span.grade.${word}`, { title: word }, long ? `${sign} ${word}` : sign);
}

export function patternChip(pattern) {
  const name = pattern in PATTERNS ? pattern : "no_score";
  return h(`span.chip.${name}`, PATTERNS[name].join(" "));
}

export function meter(value, kind) {
  const bar = h(`span.meter.${kind}`, h("i", { style: { width: percent(value ?? 0) } }));
  return h("span.metered", fixed(value), bar);
}

export const problem = (text) => h("p.problem", { role: "status" }, text);
