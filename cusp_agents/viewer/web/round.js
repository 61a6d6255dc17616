// One round as a card: instruction, classes × subagents, the entropy's split, and the probe.
import { h } from "./dom.js";
import { href } from "./route.js";
import { fixed, grade, patternChip, percent } from "./words.js";

const SHOWN_CLASSES = 6;
const sumAt = (values, indices) => indices.reduce((sum, index) => sum + (values[index] ?? 0), 0);

function classRow(round, name, indices, kind) {
  const cells = round.opinions.map((opinion) => {
    const mass = opinion.distribution ?? opinion.counts;
    const own = sumAt(mass, indices);
    const share = own / (sumAt(mass, [...mass.keys()]) || 1);
    const text = own ? (opinion.distribution ? percent(own) : own) : "·";
    return h("td.heat", { class: share > 0.6 ? "deep" : "", style: { "--share": percent(share) } }, text);
  });
  return h("tr", { class: kind }, h("th", { scope: "row" }, name), cells, h("td.pool", percent(sumAt(round.pool, indices))));
}

export function classGrid(round, names, options, whole) {
  const ranked = [...round.pool.keys()];
  if (!options) ranked.sort((a, b) => (b === round.winner) - (a === round.winner) || round.pool[b] - round.pool[a]);
  const rest = whole || options || ranked.length <= SHOWN_CLASSES ? [] : ranked.splice(SHOWN_CLASSES - 1);
  const dissenters = round.explanation?.dissenters ?? [];
  const agents = round.opinions.map(({ agent, counted: among }) => {
    const title = !among ? "not counted" : dissenters.includes(agent) && "dissents";
    return h("th", { scope: "col", title, class: !among ? "absent" : title ? "dissents" : "" }, agent);
  });
  const rows = ranked.map((index) => classRow(round, names[index], [index], index === round.winner ? "won" : ""));
  if (rest.length) rows.push(classRow(round, `${rest.length} smaller classes`, rest, "rest"));
  return h("div.scroll", h("table.classes", h("thead", h("tr", h("th", "Class"), agents, h("th", "pool"))), h("tbody", rows)));
}

function entropyBar(scores, mostBits) {
  const own = Math.max(scores.entropy_bits - scores.jsd_bits, 0);
  const part = (kind, bits) => h(`i.${kind}`, { style: { width: `${(100 * bits) / mostBits}%` } });
  const figure = (label, value) => h("span", `${label} `, h("b", value));
  return h(
    "div.entropy",
    h("div.scores", figure("U", fixed(scores.uncertainty)), figure("D", fixed(scores.conflict)), h("small", `${fixed(scores.entropy_bits)} bits · J ${scores.classes} · K ${scores.models}`)),
    h("div.bar", { role: "img", "aria-label": "The entropy's two parts" }, part("unsure", own), part("conflict", scores.jsd_bits)),
    h("div.parts", h("span", h("i.unsure"), `each unsure ${fixed(own)}`), h("span", h("i.conflict"), `conflict ${fixed(scores.jsd_bits)}`)),
  );
}

export const field = (label, ...value) => h("div.field", h("span.label", label), h("div", value));

function cropped(src, crop) {
  if (!src || !crop) return null;
  const style = Object.fromEntries(["left", "top", "right", "bottom"].map((side, at) => [side, percent(at < 2 ? crop[at] : 1 - crop[at])]));
  return h("div.crop", h("img", { src, alt: "The picture, with this round's crop marked" }), h("i", { style }));
}

export function roundCard(page, index, view) {
  const [round, notes] = [page.trace.rounds[index], page.rounds[index]];
  const mostBits = Math.max(1, ...page.trace.rounds.map((each) => Math.log2(each.scores?.classes ?? 1)));
  const { plan } = page.trace;
  const instructed = plan.rounds[Math.min(round.step ?? index, plan.rounds.length - 1)].asks === "instruction";
  const current = view.round === index;
  const open = current && view.open;
  const turned = page.turn?.round === round.index;
  const swings = notes.without.filter(({ winner }) => winner != null && winner !== round.winner);
  return h(
    "section.card.round",
    { class: turned ? "turned" : "", "aria-current": current && "step" },
    h("header", h("h2", `R${round.index}`), patternChip(round.explanation?.pattern), round.scores && round.health.degraded && h("span.chip.degraded", "degraded"), turned && h("span.chip.turn", page.turn.text)),
    h("div", h("p.instruction", instructed && round.instruction), cropped(view.picture, round.crop), notes.setting.map((line) => field(...line))),
    round.pool.length ? classGrid(round, notes.names, round.multiple_choice, open) : h("div"),
    round.scores ? entropyBar(round.scores, mostBits) : h("div"),
    h(
      "div.outcome",
      h("p.why", round.explanation?.text),
      notes.losses.map((loss) => h("p.problem", loss)),
      plan.answer_by === "orchestrator" && field("Handed back", round.handed_back.map((text) => h("b", text)), !round.handed_back.length && "nothing"),
      round.probe && field("Probe", h("span", notes.probe, " ", grade(round.probe.correct, true))),
      swings.length > 0 && field("Without", swings.map(({ agent, winner }) => h("span", `${agent}: ${notes.names[winner]}`))),
    ),
    h("a.button", { href: href({ round: index, open: open ? null : view.run }), "aria-expanded": String(open) }, open ? "Hide the details" : "Draws, verdicts and prompts"),
  );
}
