// One round as a card: instruction, classes × subagents, the entropy's split, and the probe.
import { h, scrolling } from "./dom.js";
import { href } from "./route.js";
import { card } from "./terms.js";
import { fixed, grade, patternChip, percent } from "./words.js";

const SHOWN_CLASSES = 6;
const LEVEL_NAMES = 32; // past so many letters in all, the members' names stand upright
const sumAt = (values, indices) => indices.reduce((sum, index) => sum + (values[index] ?? 0), 0);

function classRow(round, name, indices, kind) {
  const cells = round.opinions.map((opinion) => {
    const mass = opinion.distribution ?? opinion.counts;
    const own = sumAt(mass, indices);
    const share = own / (sumAt(mass, [...mass.keys()]) || 1);
    const text = own ? (opinion.distribution ? percent(own) : own) : "·";
    return h("td.heat", { class: share > 0.6 ? "deep" : "", style: { "--share": percent(share > 0.6 ? 0.75 + share / 4 : 0.7 * share) } }, text);
  });
  return h("tr", { class: kind }, h("th", { scope: "row" }, name), h("td.pool", percent(sumAt(round.pool, indices))), cells);
}

export function classGrid(round, names, options, whole, weights = {}, marked = round.winner) {
  const ranked = [...round.pool.keys()];
  if (!options) ranked.sort((a, b) => (b === round.winner) - (a === round.winner) || round.pool[b] - round.pool[a]);
  const rest = whole || options || ranked.length <= SHOWN_CLASSES ? [] : ranked.splice(SHOWN_CLASSES - 1);
  const dissenters = round.explanation?.dissenters ?? [];
  const agents = round.opinions.map(({ agent, counted: among }) => {
    const [kind, remark] = !among ? ["absent", " is not counted"] : dissenters.includes(agent) ? ["dissents", " dissents"] : ["", ""];
    return h("th", { scope: "col", title: agent + remark, class: kind }, h("span", agent));
  });
  const rows = ranked.map((index) => classRow(round, names[index], [index], index === marked ? "won" : ""));
  if (rest.length) rows.push(classRow(round, `${rest.length} smaller classes`, rest, "rest"));
  const weight = ({ agent }) => h("td", Object.hasOwn(weights, agent) ? fixed(weights[agent]) : "·");
  if (Object.keys(weights).length) rows.push(h("tr.weights", h("th", { scope: "row" }, "Fitted weight"), h("td"), round.opinions.map(weight)));
  const crowded = round.opinions.reduce((sum, { agent }) => sum + Math.max(agent.length, 6), 0) > LEVEL_NAMES;
  const head = h("thead", h("tr", h("th", { scope: "col" }, "Class"), h("th.pool", { scope: "col" }, "pool"), agents));
  return scrolling(h("table.classes", { class: crowded ? "crowded" : "", style: { "--members": agents.length } }, head, h("tbody", rows)));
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

// The members' own answers, which a trajectory asked for beside its rounds.
export function directCard({ trace: { direct }, direct_names: names }) {
  return direct?.pool.length > 0 && card("The members alone", "asked the question itself; the team did not see this", classGrid(direct, names, direct.multiple_choice, false));
}

export function skippedCard({ purpose, reason }) {
  return h("section.card.skipped", h("h2", "Skipped"), h("p", purpose), h("p.muted", reason));
}

export function roundCard(page, index, view) {
  const [round, notes] = [page.trace.rounds[index], page.rounds[index]];
  const mostBits = Math.max(1, ...page.trace.rounds.map((each) => Math.log2(each.scores?.classes ?? 1)));
  const { plan } = page.trace;
  const instructed = plan.rounds[Math.min(round.step ?? index, plan.rounds.length - 1)].asks === "instruction";
  const current = view.round === index;
  const open = current && view.open;
  const turned = page.turn?.round === round.index;
  const swings = notes.marked == null ? [] : notes.without.filter(({ winner }) => winner !== round.winner);
  const branch = ({ class_index: at }, place) => h("span", h("span.muted", `Told “${round.classes[at]}” (${percent(round.pool[at])}):`), ` ${notes.branches[place]}`);
  return h(
    "section.card.round",
    { class: turned ? "turned" : "", "aria-current": current && "step", tabindex: -1, "data-key": `round ${view.run} ${index}` },
    h("header", h("h2", `R${round.index}`), patternChip(round.explanation?.pattern), round.scores && round.health.degraded && h("span.chip.degraded", "degraded"), turned && h("span.chip.turn", page.turn.text)),
    h("div", instructed ? h("p.instruction", round.instruction) : h("p.purpose", notes.purpose), cropped(view.picture, round.crop), notes.setting.map((line) => field(...line))),
    round.pool.length && !page.claims.length ? classGrid(round, notes.names, round.multiple_choice, open, notes.weights, notes.marked) : h("div"),
    round.scores ? entropyBar(round.scores, mostBits) : h("div"),
    h(
      "div.outcome",
      h("p.why", round.explanation?.text),
      notes.losses.map((loss) => h("p.problem", loss)),
      notes.handed_on && field("Handed on", notes.handed_on.map((text) => h("b", text)), !notes.handed_on.length && "nothing"),
      notes.examined.length > 0 && field("Examined", notes.examined.map((line) => h("span", line))),
      notes.unasked.length > 0 && field("Not asked", notes.unasked.join(", ")),
      notes.so_far && field("So far", notes.so_far),
      round.probe && field("Probe", h("span", notes.probe, " ", grade(round.probe, true))),
      round.branches.length > 0 && field("Branches", round.branches.map(branch)),
      swings.length > 0 && field("Without", swings.map(({ agent, winner }) => h("span", `${agent}: ${notes.names[winner]}`))),
    ),
    h("a.button", { href: href({ round: index, open: open ? null : view.run }), "aria-expanded": String(open), "data-key": `details ${view.run} ${index}` }, open ? "Hide the details" : "Draws, verdicts and prompts"),
  );
}
