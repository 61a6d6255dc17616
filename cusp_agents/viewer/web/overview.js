// The view of a whole run.
import { causesCard } from "./causes.js";
import { rejectionChart } from "./curve.js";
import { fill, grid, h } from "./dom.js";
import { figureLoader, filterBar, noMatch, offer } from "./filters.js";
import { FORMS, estimated, footnotes, reportTable } from "./report.js";
import { amend, go, href, route } from "./route.js";
import { scatterChart } from "./scatter.js";
import { STATES, narrowed, scope, signalAt, threshold } from "./selection.js";
import { questionTable } from "./table.js";
import { card } from "./terms.js";
import { verdictCard } from "./verdict.js";
import { amount, counted, gradeOf, percent, tally, tile, withCode } from "./words.js";

const switching = (signal) => ({ signal, threshold: null, page: null });

function signalFigures(figures, chosen) {
  if (!figures) return h("p.empty", "Computing…");
  if (figures.problem) return footnotes([figures.problem]);
  if (!figures.labelled) return h("p.empty", withCode("No question here has a gold answer. `cusp label` adds them."));
  const link = (key, name) => h("a", { href: href(switching(key)), "aria-current": key === chosen && "true", "data-key": `by ${key}` }, name);
  const rows = figures.signals.map(({ key, name, auroc, auarc }) => [link(key, name), estimated(auroc), estimated(auarc)]);
  return [grid(["Signal", "AUROC", "AUARC"], rows), footnotes(figures.notes)];
}

const shareRight = (rows) => rows.filter((row) => row.correct).length / rows.filter((row) => row.correct != null).length;

function countTiles(rows) {
  const [failed, degraded] = ["unanswered", "degraded"].map((name) => rows.filter(STATES.get(name)[1]).length);
  const gated = rows.filter((row) => row.action);
  const given = gated.filter((row) => row.action === "answer");
  const grades = given.map(gradeOf).filter(Boolean);
  const share = (grade) => `${FORMS.share(grades.filter((each) => each === grade).length / grades.length)} ${grade}`;
  const errors = grades.length > 0 && `of ${tally(grades.length)} labelled, ${share("wrong")}${grades.includes("unsettled") ? ` and ${share("unsettled")}` : ""}`;
  return [
    failed + degraded > 0 && tile("Health", amount(`${tally(failed)} failed`, `${tally(degraded)} degraded`)),
    gated.length > 0 && tile("The gate answered", amount(FORMS.share(given.length / gated.length), errors)),
  ];
}

function figureTiles(run, rows, figures, signal) {
  if (!rows.some((row) => row.correct != null)) return null;
  const accuracy = rows.some((row) => row.action) ? "Accuracy before the gate" : "Accuracy";
  if (!figures || figures.problem) return tile(accuracy, figures ? amount(FORMS.share(shareRight(rows))) : "…");
  const own = figures.signals.find(({ key }) => key === signal.name);
  return [
    figures.labelled < figures.questions && tile("Labelled", amount(tally(figures.labelled), "the figures are of these")),
    tile(accuracy, estimated(figures.accuracy, "share")),
    tile(`AUROC of ${signal.label}`, estimated(own?.auroc)),
    tile(
      `Answered at ${percent(run.about.risk)} risk, in hindsight`,
      estimated(own?.coverage, "share"),
    ),
  ];
}

function probeLine(figures) {
  const rounds = figures?.rounds?.length > 1 ? figures.rounds : [];
  const probes = rounds.map(({ probe_accuracy: each }, index) => each.value != null && h("span", `R${index} `, estimated(each, "share"))).filter(Boolean);
  return probes.length > 0 && h("p.probes", h("span.muted", "The probe's accuracy after"), probes);
}

function sizeTile(run, rows) {
  const agents = run.about.manifest?.agents.length;
  const whole = run.structured ? `of ${counted(new Set(rows.map((row) => row.item)).size, "object")}` : agents > 0 && counted(agents, "subagent");
  return tile(run.structured ? "Fields" : "Questions", amount(tally(rows.length), rows.length < run.rows.length ? `of ${tally(run.rows.length)}` : whole));
}

export function overview(run) {
  const [top, curve, scatter, signals, causes] = [h("div.summary"), h("div"), h("div"), h("div.signals"), h("div.slot")];
  const chooser = h("select", { "aria-label": "Signal", onchange: () => go(switching(chooser.value)) });
  const [table, bar] = [questionTable(run), filterBar(run, refresh, h("label.chooser", "Go by ", chooser))];
  const [verdict, byField, nothing] = [verdictCard(run), h("div.slot.by-field"), h("div.slot")];
  let [rows, figures, drawn] = [[], null, ""];

  function showFigures() {
    const signal = signalAt(run, route());
    fill(top, h("div.tiles", sizeTile(run, rows), figureTiles(run, rows, figures, signal), countTiles(rows)), probeLine(figures));
    fill(signals, signalFigures(figures, signal.name));
    fill(byField, figures?.by_field && card(figures.by_field.title, "95% intervals", reportTable(figures.by_field)));
  }
  const loadFigures = figureLoader(run, false, [top, signals, byField], (found) => ((figures = found), showFigures()));

  // All that the threshold changes but the curve itself, which may be in the reader's hand.
  function showSelection() {
    const at = route();
    bar.refresh();
    table.refresh();
    showFigures();
    fill(causes, causesCard(run, rows, at));
    fill(scatter, scatterChart(narrowed(rows, threshold(run, at), { ...at, cell: null })));
    drawn = run.version + location.hash;
  }

  function refresh() {
    if (drawn === run.version + location.hash) return;
    const at = route();
    const cut = threshold(run, at);
    const remark = run.about.unread ? " (for now)" : " (recommended)";
    rows = scope(run, at);
    verdict.refresh();
    found.hidden = run.rows.length > 0 && !rows.length;
    fill(nothing, found.hidden && noMatch());
    offer(chooser, run.about.signals.map(([name, label], place) => [name, place ? label : label + remark]), cut.name);
    const moved = (limit) => (amend({ signal: cut.name, threshold: limit, page: null }), showSelection());
    // The index has no grade for what a gate held back, and a curve of the rest would flatter.
    const partial = run.about.unread > 0 && rows.some(STATES.get("withheld")[1]);
    if (!curve.querySelector(".held")) fill(curve, partial ? h("p.empty", "Computing…") : rejectionChart(rows, cut, moved));
    showSelection();
    loadFigures(rows, at);
  }

  const panels = h(
    "div.panels",
    card("Accuracy against rejection", "drag the threshold", curve),
    card("U against D", "click a question or a disc", scatter),
    card("Finding wrong answers", "95% intervals", signals),
  );
  const found = h("div.stack", top, byField, panels, causes, table.node);
  refresh();
  return { node: [h("h1.unseen", "Questions"), verdict.node, verdict.tuned, bar.node, nothing, found], refresh };
}
