// Two runs on the questions that they share, as `cusp compare` sees them.
import { pairOf } from "./data.js";
import { fill, h, scrolling } from "./dom.js";
import { searchBox } from "./filters.js";
import { FORMS, estimated, reportTable } from "./report.js";
import { href, route } from "./route.js";
import { order, scoreOf, signalAt, sortedBy } from "./selection.js";
import { heading, openingLink, openingRow, paged } from "./table.js";
import { card } from "./terms.js";
import { amount, counted, grade, meter, problem, tally, tile } from "./words.js";

const CHANGES = { "": "All", fixed: "Fixed in B", broken: "Broken in B", unsettled: "Unsettled", changed: "Changed" };
const FLIP_COLUMNS = ["id", "text", "answer_a", "score_a", "answer_b", "score_b"];
const STANDINGS = {
  higher: "B is more accurate than A",
  lower: "B is less accurate than A",
  "the same": "B is exactly as accurate as A",
  "cannot tell": "B is not measurably more or less accurate than A",
};

// Objects are compared whole, and U is the one signal that a whole object has a row for.
const flipSignal = (run) => (run.structured ? { label: "U" } : signalAt(run, {}));

// The flips that the search leaves, each with its row and score in either run.
function searched(runs, { comparison, pairs }, at) {
  const [twins, words] = [new Map(pairs), (at.search ?? "").toLowerCase().split(/\s+/)];
  const matches = (flip) => words.every((word) => [flip.id, flip.text, flip.answer_a, flip.answer_b].join(" ").toLowerCase().includes(word));
  const names = runs.map((run) => flipSignal(run).name);
  return (comparison?.flips ?? []).filter(matches).map((flip) => {
    const rows = [runs[0].row(flip.id), runs[1].row(twins.get(flip.id))];
    const [a, b] = rows.map((row, index) => (names[index] ? row && scoreOf(row, names[index]) : flip[`uncertainty_${"ab"[index]}`]));
    return { ...flip, rows, score_a: a, score_b: b };
  });
}

function chosenFlips(flips, at) {
  const { key, sign } = order(at, FLIP_COLUMNS);
  return sortedBy(flips.filter((flip) => !at.change || flip.change === at.change), (flip) => flip[key], sign);
}

export const flipsOf = async (runs, at) => chosenFlips(searched(runs, await pairOf(runs), at), at);

function flipTable(runs, found, at) {
  const [flips, pager] = paged(chosenFlips(found, at), at);
  const side = (flip, index) => {
    const [letter, byChange] = ["ab"[index], { correct: { fixed: index === 1, broken: index === 0 }[flip.change] }];
    return [h("td", grade(flip.rows[index] ?? byChange), " ", flip[`answer_${letter}`] ?? "–"), h("td", meter(flip[`score_${letter}`]))];
  };
  const body = flips.map((flip) => openingRow(flip.id, h("td", flip.id), h("td", openingLink(flip)), side(flip, 0), side(flip, 1)));
  const labels = ["id", "Question", ...runs.flatMap((run, index) => [`${"AB"[index]}: ${run.about.name}`, `${flipSignal(run).label} in ${"AB"[index]}`])];
  const head = h("thead", h("tr", FLIP_COLUMNS.map((key, index) => heading([key, labels[index]], order(at, FLIP_COLUMNS)))));
  if (!flips.length) return h("p.empty", at.search || at.change ? "Nothing matches. Every word must be in the id, the question or an answer." : "No question flipped.");
  return [h("div.prose.flips", scrolling(h("table.figures", head, h("tbody", body)))), pager];
}

function changeChips(flips, at) {
  return Object.entries(CHANGES).map(([change, label]) => {
    const [on, count] = [(at.change ?? "") === change, flips.filter((flip) => !change || flip.change === change).length];
    return (on || count > 0) && h("a.button", { href: href({ change, page: null }), "aria-current": on && "true", "data-key": label }, label, " ", h("small", tally(count)));
  });
}

function pairVerdict(accuracy, { labelled, flips }) {
  if (accuracy?.a.value == null) return `No shared question is labelled, so it is not known which run is better. ${counted(flips.length, "answer")} changed.`;
  const figures = `${FORMS.share(accuracy.b.value)} against ${FORMS.share(accuracy.a.value)}, on ${counted(labelled, "labelled question")}`;
  return `${STANDINGS[accuracy.verdict] ?? "There is too little to tell B from A"}: ${figures}.`;
}

function comparisonCards({ comparison }) {
  const { questions, flips, tables, notes } = comparison;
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
    // The first note names the runs, as the tabs do.
    h("section.card.standing", { "aria-label": "Verdict" }, h("p.verdict", pairVerdict(accuracy, comparison)), notes.slice(1).map(problem)),
    h("div.tiles", tile("Shared questions", amount(tally(questions))), graded || tile("Changed in B", count("changed"))),
    card(tables[0].title, "95% intervals", h("div.paired", reportTable(tables[0], "Figure"))),
  ];
}

export async function flipView(runs) {
  const [top, chips, table, search] = [h("div.stack"), h("nav.filters", { "aria-label": "By change" }), h("div"), searchBox("Search", refresh)];
  const list = card("Questions that flipped", "by the team's own answers, before any gate", h("search.toolbar", chips, search), table);
  const result = h("section.result", { tabindex: -1, "aria-label": "Flips" }, list);

  async function refresh() {
    const [pair, at] = [await pairOf(runs), route()];
    result.hidden = Boolean(pair.problem);
    fill(top, pair.problem ? problem(pair.problem) : comparisonCards(pair));
    if (search.value !== (at.search ?? "")) search.value = at.search ?? "";
    const flips = searched(runs, pair, at);
    fill(chips, changeChips(flips, at));
    fill(table, flipTable(runs, flips, at));
  }

  await refresh();
  return { node: [h("h1.unseen", "Two runs compared"), top, result], refresh };
}
