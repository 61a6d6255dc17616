// Two runs on the questions that they share, as `cusp compare` sees them.
import { pairOf } from "./data.js";
import { card, fill, grid, h } from "./dom.js";
import { estimated, reportTable } from "./report.js";
import { route } from "./route.js";
import { scoreOf, signalAt } from "./selection.js";
import { openingLink, openingRow, paged } from "./table.js";
import { amount, grade, meter, problem, tally, tile } from "./words.js";

export const flipsOf = async (runs) => (await pairOf(runs)).comparison?.flips ?? [];

function flipTable(runs, { comparison, pairs }) {
  const [flips, pager] = paged(comparison.flips, route());
  const twins = new Map(pairs);
  // Objects are compared whole, and U is the one signal that a whole object has a row for.
  const signals = runs.map((run) => (run.structured ? { label: "U" } : signalAt(run, {})));
  const side = (flip, index) => {
    const [letter, row] = ["ab"[index], runs[index].row(index ? twins.get(flip.id) : flip.id)];
    const byChange = { correct: { fixed: index === 1, broken: index === 0 }[flip.change] };
    const score = signals[index].name ? row && scoreOf(row, signals[index].name) : flip[`uncertainty_${letter}`];
    return [h("td", grade(row ?? byChange), " ", flip[`answer_${letter}`] ?? "–"), h("td", meter(score))];
  };
  const body = flips.map((flip) => openingRow(flip.id, h("td", flip.id), h("td", openingLink(flip)), side(flip, 0), side(flip, 1)));
  const head = runs.flatMap((run, index) => [`${"AB"[index]}: ${run.about.name}`, `${signals[index].label} in ${"AB"[index]}`]);
  return flips.length ? [h("div.prose.flips", grid(["id", "Question", ...head], body)), pager] : h("p.empty", "No question flipped.");
}

function comparisonCards(runs, pair) {
  const { questions, flips, tables, notes } = pair.comparison;
  const accuracy = tables[0].rows.find((row) => row.name === "accuracy")?.cells;
  const count = (change) => amount(tally(flips.filter((flip) => flip.change === change).length));
  const graded = accuracy?.a.value != null && [
    tile("Accuracy of A", estimated(accuracy.a, "share")),
    tile("Accuracy of B", estimated(accuracy.b, "share")),
    tile("B less A", estimated(accuracy.difference, "points")),
    tile("Fixed in B", count("fixed")),
    tile("Broken in B", count("broken")),
  ];
  return [
    h("div.slot", notes.slice(1).map(problem)), // the first names the runs, as the tabs do
    h("div.tiles", tile("Shared questions", amount(tally(questions))), graded || tile("Changed in B", count("changed"))),
    card("Questions that flipped", "by the team's own answers, before any gate", flipTable(runs, pair)),
    card(tables[0].title, "95% intervals", h("div.paired", reportTable(tables[0], "Figure"))),
  ];
}

export async function flipView(runs) {
  const body = h("div.stack");
  const refresh = async () => {
    const pair = await pairOf(runs);
    fill(body, pair.problem ? problem(pair.problem) : comparisonCards(runs, pair));
  };
  await refresh();
  return { node: [h("h1.unseen", "Two runs compared"), body], refresh };
}
