// The view of the subagents: how often each dissents, and what leaving it out does.
import { card, grid, h } from "./dom.js";
import { href } from "./route.js";
import { counted, estimated, percent, points, problem, signed } from "./words.js";

function swings(agent, at) {
  const opening = (swing) => href({ id: swing.id, round: swing.round }, { run: at.run });
  const rows = agent.swings.map((s) => [h("a", { href: opening(s) }, `${s.id} · R${s.round}`), s.with_it, s.without_it]);
  const dissents = h("a.button", { href: href({ dissenter: agent.name }, { run: at.run }) }, "Questions where it dissents");
  const shown = agent.swings.length < agent.swing_count ? `; the first ${agent.swings.length} are shown` : "";
  return card(
    agent.name,
    `decides the winner in ${counted(agent.swing_count, "round")}${shown}`,
    h("p", dissents),
    rows.length > 0 && h("div.prose", grid(["Question", "Winner with it", "Winner without it"], rows)),
  );
}

export async function subagentView(run, at) {
  const figures = await run.figures();
  if (figures.problem) return { node: problem(figures.problem) };
  const chosen = figures.agents.find((agent) => agent.name === at.agent) ?? figures.agents[0];
  if (!chosen) return { node: h("p.empty", "The run has no subagent yet.") };
  const graded = figures.agents.some((agent) => agent.accuracy.value != null);
  const head = ["Subagent", "Dissents", "Lost draws", "Winner changes without it", "U without it", "D without it"];
  const rows = figures.agents.map((agent) => [
    h("a", { href: href({ agent: agent.name }), "aria-current": agent === chosen && "true" }, agent.name),
    ...[agent.dissent, agent.lost_draws, agent.winner_changes].map((each) => estimated(each, percent)),
    ...[agent.uncertainty_shift, agent.conflict_shift].map((each) => estimated(each, signed)),
    ...(graded ? [estimated(agent.accuracy, percent), estimated(agent.accuracy_shift, points)] : []),
  ]);
  const table = grid(graded ? [...head, "Accuracy alone", "Pool without it (points)"] : head, rows);
  return { node: [card("Subagents", "per round, with 95% intervals", table), swings(chosen, at)] };
}
