// The view of the team: each subagent alone, what leaving it out does, its weight, and the protocol.
import { fill, grid, h } from "./dom.js";
import { figureLoader, filterBar, noMatch } from "./filters.js";
import { estimated, footnotes, reportTable } from "./report.js";
import { href, route } from "./route.js";
import { keptKeys, scope } from "./selection.js";
import { card } from "./terms.js";
import { counted, fixed } from "./words.js";

function swings(agent, at) {
  const base = { run: at.run, ...keptKeys(at) };
  const rows = agent.swings.map((s) => [h("a", { href: href({ id: s.id, round: s.round }), "data-key": `open ${s.id}` }, `${s.id} · R${s.round}`), s.with_it, s.without_it]);
  const dissents = h("a.button", { href: href({ dissenter: agent.name }, base) }, "Questions where it dissents");
  const shown = agent.swings.length < agent.swing_count ? `; the first ${agent.swings.length} are shown` : "";
  const node = card(
    agent.name,
    `decides the winner in ${counted(agent.swing_count, "round")}${shown}`,
    h("p", dissents),
    rows.length > 0 && h("div.prose", grid(["Question", "Winner with it", "Winner without it"], rows)),
  );
  return h("section.result", { tabindex: -1, "data-key": "result", "aria-label": agent.name }, node);
}

function influence(agents, chosen) {
  const columns = [
    ["Dissents", "dissent", "share"],
    ["Lost draws", "lost_draws", "share"],
    ["Winner changes without it", "winner_changes", "share"],
    ["Change in U without it", "uncertainty_shift", "difference"],
    ["Change in D without it", "conflict_shift", "difference"],
    ["Change in accuracy without it", "accuracy_shift", "points"],
  ].filter(([, key]) => agents.some((agent) => agent[key].value != null));
  const rows = agents.map((agent) => [
    h("a", { href: href({ agent: agent.name }), "aria-current": agent === chosen && "true" }, agent.name),
    ...columns.map(([, key, form]) => estimated(agent[key], form)),
  ]);
  return card("In the pool", "over all rounds, pooled with equal weights", h("div.influence", grid(["Subagent", ...columns.map(([label]) => label)], rows)));
}

function fitCard({ fit, manifest }) {
  if (!fit) return null;
  const stages = fit.stages.map(({ weights }) => new Map(Object.entries(weights)));
  const names = [...new Set([...stages.flatMap((stage) => [...stage.keys()]), ...manifest.agents])];
  const rows = names.map((name) => [name, ...stages.map((stage) => (stage.has(name) ? fixed(stage.get(name)) : h("span.muted", "not asked")))]);
  const head = stages.map((_, index) => (stages.length > 1 ? `Stage ${index + 1}` : "Weight"));
  const notes = Object.entries(fit.updates).map(([step, weight]) => `Round ${Number(step) + 1} of the protocol has ${fixed(weight)} of these weights.`);
  if (stages.length > 1) notes.push(`The next stage is asked while doubt is above ${fixed(fit.stop_at)}.`);
  const basis = fit.fitted_on.questions > 0 && `from ${counted(fit.fitted_on.questions, "question")}`;
  return card("Fitted weights", basis, h("div.fit", grid(["Subagent", ...head], rows)), footnotes(notes));
}

function protocolCard({ protocol, graph }) {
  return protocol.length > 0 && card("Protocol", graph, h("ol.protocol", protocol.map((line) => h("li", line))));
}

export function subagentView(run) {
  const [bar, body] = [filterBar(run, refresh), h("div.stack")];
  let figures = null;
  const chosenAt = (at) => figures?.agents?.find((agent) => agent.name === at.agent) ?? figures?.agents?.[0];

  function show() {
    const at = route();
    const setup = h("div.panels", fitCard(run.about), protocolCard(run.about));
    const chosen = chosenAt(at);
    if (run.rows.length && !scope(run, at).length) return fill(body, noMatch());
    const waiting = figures?.problem ? footnotes([figures.problem]) : h("p.empty", figures ? "No subagent has answered here." : "Computing…");
    if (!chosen) return fill(body, waiting, setup);
    const alone = figures.models && card(figures.models.title, `on ${counted(figures.labelled, "labelled question")}, with 95% intervals`, h("div.alone", reportTable(figures.models, "Subagent")));
    fill(body, alone, influence(figures.agents, chosen), setup, swings(chosen, at));
  }
  const loadFigures = figureLoader(run, true, [body], (found) => ((figures = found), show()));

  function refresh() {
    bar.refresh();
    show();
    loadFigures(scope(run, route()), route());
  }

  // The questions that the arrow keys step through, from one that was opened here.
  const listed = (at) => [...new Set(chosenAt(at)?.swings.map(({ id }) => id))].map((id) => ({ id }));

  refresh();
  return { node: [h("h1.unseen", "Subagents"), bar.node, body], refresh, listed };
}
