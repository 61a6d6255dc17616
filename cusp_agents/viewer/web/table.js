// The table of questions, with its filters by grade, its sorting and its pages.
import { fill, h, scrolling } from "./dom.js";
import { removable } from "./filters.js";
import { go, href, route } from "./route.js";
import { GRADED, narrowed, order, scope, scoreOf, selected, threshold } from "./selection.js";
import { PATTERNS, fixed, grade, meter, tally } from "./words.js";

const PAGE_ROWS = 50;

function roundMarks(row) {
  const marks = row.rounds.map(([pattern, probe], index) => {
    const [sign, name] = PATTERNS[pattern ?? "no_score"];
    const title = `R${index}: ${name}${probe == null ? "" : `, probe ${probe ? "right" : "wrong"}`}`;
    return h(`span.mark.${pattern ?? "no_score"}`, { title, class: probe === false ? "missed" : "" }, sign);
  });
  return [marks, Array.from({ length: row.skipped }, () => h("span.mark", { title: "skipped" }, "–"))];
}

// The whole row opens its question, but a link keeps its own ways, such as a new tab.
export function openingRow(id, ...cells) {
  return h("tr.opens", { onclick: (event) => event.target.closest("a") || go({ id }) }, cells);
}

export const openingLink = ({ id, text }) => h("a", { href: href({ id }), "data-key": `open ${id}` }, text || id);

function answerCell(row) {
  const degraded = row.degraded && h("span.chip.degraded", "degraded");
  const gated = row.action && row.action !== "answer" && h("span.chip", { title: row.action }, "held back");
  return h("span.clamped", gated, degraded, row.error ? h("span.wrong", row.error) : (row.answer ?? "–"));
}

// Each column as [key, heading, cell].
function columnsOf(run, signal) {
  const causes = new Map(run.about.causes);
  const paper = [["uncertainty", "U"], ["conflict", "D"]].filter(([name]) => name !== signal.name);
  return [
    ["correct", "✓", (row) => grade(row)],
    ["id", "id", (row) => row.id],
    ["text", "Question", openingLink],
    ["answer", "Answer", answerCell],
    ["signal", signal.label, (row) => meter(scoreOf(row, signal.name))],
    ...paper.map(([name, label]) => [name, label, (row) => fixed(row[name])]),
    ["rounds", "Rounds", (row) => [roundMarks(row), row.failed_draws > 0 && h("span.chip", `${row.failed_draws} lost`)]],
    run.rows.some((row) => row.cause) && ["cause", "Cause", (row) => h("span", { title: causes.get(row.cause) }, row.cause)],
    run.rows.some((row) => row.subject) && ["subject", "Subject", (row) => h("span", { title: row.subject }, row.subject)],
  ].filter(Boolean);
}

export function heading([key, label], now) {
  if (key === "rounds") return h("th.rounds", { scope: "col" }, label);
  const sign = now.key === key ? now.sign : 0;
  const link = h("a", { href: href({ sort: sign > 0 ? `-${key}` : key, page: null }), "data-key": `sort ${key}` }, label, ["", " ↑"][sign] ?? " ↓");
  return h(`th.${key}`, { scope: "col", "aria-sort": sign !== 0 && (sign > 0 ? "ascending" : "descending") }, link);
}

// A link that makes these changes to the address. Without any it is disabled, but keeps the focus.
export function stepLink(changes, label) {
  return h("a.button", { "data-key": label, ...(changes ? { href: href(changes) } : { role: "link", "aria-disabled": "true", tabindex: -1 }) }, label);
}

export const pageAt = (place) => (place < PAGE_ROWS ? null : Math.floor(place / PAGE_ROWS) + 1);

// The rows of the address's page, and the links to the other pages.
export function paged(rows, at) {
  const pages = Math.max(Math.ceil(rows.length / PAGE_ROWS), 1);
  const page = Math.min(Math.max(Number.parseInt(at.page) || 1, 1), pages);
  const links = [stepLink(page > 1 && { page: page - 1 }, "Previous"), `Page ${page} of ${pages}`, stepLink(page < pages && { page: page + 1 }, "Next")];
  return [rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS), pages > 1 && h("nav.pager", { "aria-label": "Pages" }, links)];
}

export function questionTable(run) {
  const [filters, body, foot] = [h("nav.filters", { "aria-label": "By grade" }), scrolling(), h("div")];

  function refresh() {
    const at = route();
    const [cut, found] = [threshold(run, at), scope(run, at)];
    const labelled = run.rows.some((row) => row.correct != null); // without golds, "0 wrong" would mislead
    const offered = (filter) => (filter === "unsettled" ? run.rows.some((row) => row.unsettled) : labelled || !filter);
    const chips = [...GRADED].filter(([filter]) => offered(filter)).map(([filter, [label]]) => {
      const settings = { href: href({ filter, page: null, sort: null }), "aria-current": (at.filter ?? "") === filter && "true", "data-key": label };
      const title = filter === "confident" && `Wrong and not degraded, with ${cut.label} at most ${fixed(cut.limit)}. Drag the threshold to change it.`;
      return h("a.button", { ...settings, title }, label, " ", h("small", tally(narrowed(found, cut, { ...at, filter }).length)));
    });
    fill(filters, chips, at.cause && removable("cause", new Map(run.about.causes).get(at.cause) ?? at.cause), at.cell && removable("cell", "A disc of the plot"));
    const [columns, [rows, pager]] = [columnsOf(run, cut), paged(selected(run, at), at)];
    const head = h("thead", h("tr", columns.map((column) => heading(column, order(at)))));
    const lines = rows.map((row) => openingRow(row.id, columns.map(([key, , cell]) => h(`td.${key}`, cell(row)))));
    fill(body, rows.length ? h("table.questions", head, h("tbody", lines)) : h("p.empty", run.rows.length ? "No question matches." : "No question is finished yet."));
    fill(foot, pager);
  }

  const signs = Object.entries(PATTERNS).map(([name, [sign, word]]) => h("span", h(`span.mark.${name}`, sign), word));
  const key = h("p.key", signs, h("span", h("span.mark", "–"), "skipped"), h("span", h("span.mark.missed", "●"), "its probe was wrong"));
  return { node: h("section.card.result", { tabindex: -1, "aria-label": "Table of questions" }, h("div.toolbar", filters), body, foot, key), refresh };
}
