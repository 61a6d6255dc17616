// Figures and tables of an evaluation, written as `cusp eval` writes them.
import { grid, h } from "./dom.js";
import { amount, decimals, tally, withCode } from "./words.js";

const withSign = (text) => (text.startsWith("-") ? text : `+${text}`);
export const FORMS = {
  score: (value) => decimals(value, 3),
  share: (value) => `${decimals(100 * value, 1)}%`,
  difference: (value) => withSign(decimals(value, 3)),
  points: (value) => withSign(`${decimals(100 * value, 1)}%`),
  count: tally,
  number: (value) => decimals(value, 2),
};

export function estimated(estimate, form = "score") {
  if (estimate?.value == null) return h("span.muted", "undefined");
  const end = (value) => FORMS[form](value).replace("%", "");
  return amount(FORMS[form](estimate.value), estimate.low != null && `[${end(estimate.low)}, ${end(estimate.high)}]`);
}

function written(cell, form) {
  if (typeof cell === "number") return FORMS[form === "score" && Number.isInteger(cell) ? "count" : form](cell);
  return cell == null || typeof cell === "string" ? cell : estimated(cell, form);
}

export const footnotes = (notes) => notes.map((note) => h("p.note", withCode(note)));

export function reportTable({ heading, columns, rows, notes }, corner) {
  const body = rows.map((row) => [row.label, ...columns.map(({ name, form }) => written(row.cells[name], form))]);
  return [grid([heading || corner, ...columns.map(({ label }) => label)], body), footnotes(notes)];
}
