// The view of a whole run.
import { rejectionChart, scatterChart } from "./charts.js";
import { card, fill, grid, h } from "./dom.js";
import { amend, route } from "./route.js";
import { threshold } from "./selection.js";
import { questionTable } from "./table.js";
import { counted, estimated, percent, problem } from "./words.js";

export const tile = (label, value) => h("div.tile", h("span", label), h("div", value));

function signalFigures(figures) {
  if (figures.problem) return problem(figures.problem);
  const signals = figures.signals.map(({ name, auroc, auarc }) => [name, estimated(auroc), estimated(auarc)]);
  const table = [grid(["Signal", "AUROC", "AUARC"], signals), figures.notes.map((note) => h("p", h("small", note)))];
  return figures.labelled ? table : h("p.empty", "No question has a gold answer.");
}

function tiles(run, figures) {
  const rounds = figures?.rounds?.length > 1 ? figures.rounds : [];
  const probes = rounds.filter((round) => round.probe_accuracy.value != null);
  return [
    tile("Questions", h("span.estimate", h("b", run.rows.length.toLocaleString("en")), " ", h("small", counted(run.manifest?.agents.length ?? 0, "subagent")))),
    tile("Accuracy", figures ? estimated(figures.accuracy, percent) : "…"),
    tile("AUROC of U", figures ? estimated(figures.signals?.[0].auroc) : "…"),
    probes.map((round) => tile(`Probe after R${rounds.indexOf(round)}`, estimated(round.probe_accuracy, percent))),
  ];
}

export function overview(run) {
  const table = questionTable(run);
  const [top, curve, scatter] = [h("div.tiles", tiles(run)), h("div"), h("div")];
  const signals = h("div", h("p.empty", "Computing…"));
  const moved = (limit) => {
    amend({ threshold: Math.ceil(limit * 1e6 - 1e-3) / 1e6 });
    table.refresh();
  };
  const refresh = () => {
    table.refresh();
    fill(curve, rejectionChart(run.rows, threshold(run.rows, route()), moved));
    fill(scatter, scatterChart(run.rows));
    // After the first paint, since on a large run this keeps the server busy.
    requestAnimationFrame(async () => {
      const figures = await run.figures();
      fill(top, tiles(run, figures));
      fill(signals, signalFigures(figures));
    });
  };
  refresh();
  const panels = h(
    "div.panels",
    card("Accuracy against rejection", "drag the threshold", curve),
    card("U against D", "click a question", scatter),
    card("Finding wrong answers", "95% intervals", signals),
  );
  return { node: [top, panels, table.node], refresh };
}
