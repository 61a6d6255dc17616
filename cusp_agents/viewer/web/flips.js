// Two runs side by side, on the questions that flipped.
import { load } from "./data.js";
import { card, grid, h } from "./dom.js";
import { tile } from "./overview.js";
import { href } from "./route.js";
import { flipped } from "./selection.js";
import { openingRow, paged } from "./table.js";
import { estimated, grade, meter, percent, points } from "./words.js";

export async function flipView(runs, at) {
  const [first, second] = runs;
  const shared = first.rows.filter((row) => second.row(row.id));
  const graded = shared.filter((row) => row.correct != null && second.row(row.id).correct != null);
  const accuracy = (run) => (graded.length ? graded.filter((row) => run.row(row.id).correct).length / graded.length : null);
  const flips = flipped(runs);
  const count = (was) => flips.filter((row) => row.correct === was && second.row(row.id).correct === !was).length;
  const comparison = await load(0, "comparison");
  const [rows, pager] = paged(flips, at);
  const side = (row) => [h("td", grade(row.correct), " ", row.answer ?? "–"), h("td", meter(row.uncertainty, "unsure"))];
  const body = rows.map((row) => openingRow(row.id, h("td", row.id), h("td", h("a", { href: href({ id: row.id }) }, row.text || row.id)), side(row), side(second.row(row.id))));
  const table = h("div.prose", grid(["id", "Question", `A: ${first.name}`, "U in A", `B: ${second.name}`, "U in B"], body));
  const figures = h(
    "div.tiles",
    tile("Shared questions", h("b", shared.length)),
    tile("Accuracy, A → B", h("b", `${percent(accuracy(first))} → ${percent(accuracy(second))}`)),
    tile("B less A, in points", estimated(comparison.accuracy_difference, points)),
    tile("Fixed in B", h("b", count(false))),
    tile("Broken in B", h("b", count(true))),
  );
  const none = h("p.empty", shared.length ? "No question flipped." : "The runs share no question.");
  return { node: [figures, card("Questions that flipped", null, flips.length ? [table, pager] : none)] };
}
