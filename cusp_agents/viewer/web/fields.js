// The fields of a structured answer. Each opens to its own classes.
import { grid, h } from "./dom.js";
import { fieldEditor } from "./editors.js";
import { classGrid } from "./round.js";
import { card } from "./terms.js";
import { fixed, grade } from "./words.js";

function answer(score, round, open) {
  const said = score.answer ?? h("span.wrong", `none: ${score.error}`);
  const classes = round?.pool.length > 0 && classGrid(round, round.classes, false, true);
  return h("details", { open }, h("summary", said, " ", grade(score)), classes, h("p.why", score.explanation));
}

function remarks(score, cause) {
  return [
    score.correct === false && h("span.muted", `expected ${score.expected} `),
    score.degraded && h("span.chip.degraded", "degraded"),
    score.withheld && h("span.chip.withheld", { title: score.withheld }, "held back"),
    cause && h("p.cause", cause),
  ];
}

// `editable` is the run, if it can be written to.
export function fieldsCard(page, id, editable) {
  const rounds = page.trace.rounds.at(-1)?.fields ?? {};
  const chosen = (name) => id === `${page.trace.question.id}/${name}`;
  const rows = page.fields.map(([name, score]) => [
    chosen(name) ? h("b", { "aria-current": "true" }, name) : name,
    answer(score, rounds[name], chosen(name)),
    ...[score.doubt, score.uncertainty, score.conflict].map((value) => (value == null ? "–" : fixed(value))),
    score.dissenters.join(", "),
    remarks(score, Object.hasOwn(page.field_causes, name) && page.field_causes[name]),
    ...(editable ? [fieldEditor(editable, page, name, score)] : []),
  ]);
  return rows.length > 0 && h("div.fields", card("Fields", "each pooled by itself", grid(["Field", "Answer", "Doubt", "U", "D", "Dissenters", "Remarks", ...(editable ? ["Gold"] : [])], rows)));
}
