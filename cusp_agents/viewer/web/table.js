// The table of questions, with its filters, search and pages.
import { fill, h } from "./dom.js";
import { amend, go, href, route } from "./route.js";
import { FILTERS, order, searched, selected, threshold } from "./selection.js";
import { PATTERNS, fixed, grade, meter } from "./words.js";

const PAGE_ROWS = 50;
const HEADINGS = { correct: "✓", id: "id", text: "Question", answer: "Answer", uncertainty: "U", conflict: "D", rounds: "Rounds", subject: "Subject" };

function roundMarks(row) {
  return row.rounds.map(([pattern, probe], index) => {
    const [sign, name] = PATTERNS[pattern ?? "no_score"];
    const title = `R${index}: ${name}${probe == null ? "" : `, probe ${probe ? "right" : "wrong"}`}`;
    return h(`span.mark.${pattern ?? "no_score"}`, { title, class: probe === false ? "missed" : "" }, sign);
  });
}

// The whole row opens its question, but a link keeps its own ways, such as a new tab.
export function openingRow(id, ...cells) {
  return h("tr.opens", { onclick: (event) => event.target.closest("a") || go({ id }) }, cells);
}

function questionRow(row) {
  const lost = row.failed_draws > 0 && h("span.chip.no_score", `${row.failed_draws} lost`);
  const degraded = row.degraded && h("span.chip.degraded", "degraded");
  const gated = row.action && row.action !== "answer" && h("span.chip", row.action);
  return openingRow(
    row.id,
    h("td.correct", grade(row.correct)),
    h("td.id", row.id),
    h("td.text", h("a", { href: href({ id: row.id }) }, row.text || row.id)),
    h("td.answer", row.error ? h("span.wrong", row.error) : (row.answer ?? "–"), " ", degraded, gated),
    h("td.uncertainty", meter(row.uncertainty, "unsure")),
    h("td.conflict", meter(row.conflict, "conflict")),
    h("td.rounds", roundMarks(row), lost),
    h("td.subject", row.subject),
  );
}

function heading([key, label], at) {
  if (key === "rounds") return h("th.rounds", { scope: "col" }, label);
  const now = order(at);
  const sign = now.key === key ? now.sign : 0;
  const link = h("a", { href: href({ sort: sign > 0 ? `-${key}` : key, page: null }) }, label, ["", " ↑"][sign] ?? " ↓");
  return h(`th.${key}`, { scope: "col", "aria-sort": sign !== 0 && (sign > 0 ? "ascending" : "descending") }, link);
}

// The rows of the address's page, and the links to the other pages.
export function paged(rows, at) {
  const pages = Math.max(Math.ceil(rows.length / PAGE_ROWS), 1);
  const page = Math.min(Math.max(Number.parseInt(at.page) || 1, 1), pages);
  const link = (to, label) => h("a.button", to >= 1 && to <= pages ? { href: href({ page: to }) } : { "aria-disabled": "true" }, label);
  const pager = pages > 1 && h("nav.pager", link(page - 1, "Previous"), `Page ${page} of ${pages}`, link(page + 1, "Next"));
  return [rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS), pager];
}

export function questionTable(run) {
  const filters = h("nav.filters", { "aria-label": "Filters" });
  const body = h("div");
  const change = (name) => (event) => {
    amend({ [name]: event.target.value, page: null });
    refresh();
  };
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", value: route().search, oninput: change("search") });
  const subjects = h("select", { "aria-label": "Subject", onchange: change("subject") });

  function refresh() {
    const at = route();
    const limit = threshold(run.rows, at);
    const found = searched(run.rows, at);
    const chips = [...FILTERS].map(([name, [label, passes]]) => {
      const settings = { href: href({ filter: name, page: null, sort: null }), "aria-current": (at.filter ?? "") === name && "true" };
      const title = name === "confident" && `Wrong, with U at most ${fixed(limit)}. Drag the threshold to change it.`;
      return h("a.button", { ...settings, title }, label, h("small", found.filter((row) => passes(row, limit)).length));
    });
    const dissent = at.dissenter && h("a.button", { href: href({ dissenter: null }), "aria-current": "true" }, `${at.dissenter} dissents ✕`);
    fill(filters, chips, dissent);
    const names = [...new Set(run.rows.map((row) => row.subject))].filter(Boolean).sort();
    if (subjects.length !== names.length + 1) {
      fill(subjects, ["", ...names].map((name) => h("option", { value: name, selected: name === at.subject }, name || "All subjects")));
    }
    subjects.hidden = !names.length;
    const [rows, pager] = paged(selected(run.rows, at), at);
    const head = h("thead", h("tr", Object.entries(HEADINGS).map((pair) => heading(pair, at))));
    const table = h("table.questions", head, h("tbody", rows.map(questionRow)));
    fill(body, rows.length ? [table, pager] : h("p.empty", run.rows.length ? "No question matches." : "No question is finished yet."));
  }

  const key = h("p.key", Object.entries(PATTERNS).map(([name, [sign, word]]) => h("span", h(`span.mark.${name}`, sign), word)), h("span", h("span.mark.missed", "●"), "its probe was wrong"));
  return { node: h("section.card", h("div.toolbar", filters, subjects, search), body, key), refresh };
}
