// The fields of a structured answer. Each opens to its own classes.
import { card, grid, h } from "./dom.js";
import { classGrid } from "./round.js";
import { fixed, grade } from "./words.js";

function answer(score, round) {
  const said = score.answer ?? h("span.wrong", `none: ${score.error}`);
  const classes = round?.pool.length > 0 && classGrid(round, round.classes, false, true);
  return h("details", h("summary", said, " ", grade(score.correct)), classes, h("p.why", score.explanation));
}

function remarks(score) {
  return [
    score.correct === false && h("span.muted", `expected ${score.expected} `),
    score.degraded && h("span.chip.degraded", "degraded"),
    score.withheld && h("span.chip.withheld", { title: score.withheld }, "held back"),
  ];
}

export function fieldsCard(page) {
  const rounds = page.trace.rounds.at(-1)?.fields ?? {};
  const rows = page.fields.map(([name, score]) => [
    name,
    answer(score, rounds[name]),
    ...[score.doubt, score.uncertainty, score.conflict].map((value) => (value == null ? "–" : fixed(value))),
    score.dissenters.join(", "),
    remarks(score),
  ]);
  return rows.length > 0 && h("div.fields", card("Fields", "each pooled by itself", grid(["Field", "Answer", "Doubt", "U", "D", "Dissenters", ""], rows)));
}
