// The bar that sets the scope of a view, and the loading of that scope's figures.
import { fill, h } from "./dom.js";
import { amend, go, href, route } from "./route.js";
import { COLLATOR, NO_VALUE, STATES, asNumber, conditions, fieldNames, fieldOf, scope, scopeKeys } from "./selection.js";
import { tally, withCode } from "./words.js";

// As in `cusp eval --by`. The search reaches the rarer values.
const [MOST_VALUES, MOST_NUMBERS, BANDS] = [60, 20, 5];

function bandsOf(numbers) {
  const edges = [...new Set(Array.from({ length: BANDS }, (_, index) => numbers[Math.ceil((index / BANDS) * (numbers.length - 1))]))];
  return edges.map((low, index) => {
    const within = numbers.filter((number) => number >= low && number < (edges[index + 1] ?? Infinity));
    return [`${low}..${within.at(-1)}`, within.length];
  });
}

// Each value of a field, with its count.
function valuesOf(rows, name) {
  const held = rows.map((row) => fieldOf(row, name)).filter((value) => value != null);
  const counts = held.reduce((all, value) => all.set(value, (all.get(value) ?? 0) + 1), new Map());
  const numbers = Float64Array.from(held, asNumber).sort();
  const common = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_VALUES).sort(([a], [b]) => asNumber(a) - asNumber(b) || COLLATOR.compare(a, b));
  const values = counts.size > MOST_NUMBERS && numbers.every(Number.isFinite) ? bandsOf(numbers) : common;
  return [...values, [NO_VALUE, rows.length - held.length]].filter(([, count]) => count);
}

// New options would close a list that the reader has open.
export function offer(select, options, chosen) {
  if (select === document.activeElement && select.value === chosen && select.length) return;
  fill(select, options.map(([value, label]) => h("option", { value }, label)));
  select.value = chosen;
}

export function removable(key, label) {
  return h("a.button", { href: href({ [key]: null, page: null }), "aria-current": "true", "data-key": key, title: "Remove this filter" }, `${label} ✕`);
}

export function searchBox(placeholder, changed) {
  const typed = (event) => (amend({ search: event.target.value, page: null, cell: null }), changed());
  return h("input", { type: "search", placeholder, "aria-label": "Search", oninput: typed });
}

export function noMatch() {
  const syntax = 'Every term must hold: a word, `"two words"`, `topic:magnet`, `subject=art`, or a comparison such as `doubt<0.2`.';
  return h("section.card.empty", { role: "status" }, h("p", h("b", "Nothing matches.")), h("p", withCode(syntax)));
}

export function filterBar(run, changed, ...more) {
  const search = searchBox("Search, or field:value", changed);
  const fields = h("select", { "aria-label": "Field", onchange: () => refresh() });
  const values = h("select", { "aria-label": "Value", onchange: () => go({ [`where.${fields.value}`]: values.value, page: null, cell: null }) });
  const chips = h("div.filters");

  function refresh() {
    const at = route();
    if (search.value !== (at.search ?? "")) search.value = at.search ?? "";
    const names = fieldNames(run.rows).sort(COLLATOR.compare);
    const name = [fields.value, ...names.filter((each) => at[`where.${each}`]), "subject", ...names].find((each) => names.includes(each));
    const key = `where.${name}`;
    fields.hidden = values.hidden = !name;
    offer(fields, names.map((each) => [each, each]), name);
    const options = valuesOf(scope(run, { ...at, [key]: null }), name).map(([value, count]) => [value, `${value} (${tally(count)})`]);
    offer(values, [["", "Any value"], ...options], options.some(([value]) => value === at[key]) ? at[key] : "");
    const rows = scope(run, { ...at, only: null });
    const states = [...STATES].map(([only, [label, passes]]) => {
      const [on, count] = [at.only === only, rows.filter(passes).length];
      const settings = { href: href({ only: on ? null : only, page: null, cell: null }), "aria-current": on && "true", "data-key": only };
      return (on || count > 0) && h("a.button", settings, label, " ", h("small", tally(count)));
    });
    fill(chips, conditions(at).map(([each, label]) => removable(each, label)), states);
  }

  return { node: h("search.toolbar.scope", search, fields, values, chips, more), refresh };
}

// Calls `show` with the figures of the latest scope, asking for one at a time. Until then `nodes`
// hold those of another filter, and are marked busy.
export function figureLoader(run, agents, nodes, show) {
  let [wanted, shown, busy] = [null, {}, false];
  const mark = () => nodes.forEach((node) => node.setAttribute("aria-busy", shown.filter !== wanted.filter));
  return async (rows, at) => {
    wanted = { rows, filter: JSON.stringify(scopeKeys(at)), version: run.version };
    mark();
    if (busy || run.about.unread) return;
    busy = true;
    while (shown.filter !== wanted.filter || shown.version !== wanted.version) {
      const asked = wanted;
      const figures = await run.figures(asked.rows, agents);
      shown = asked;
      show(figures);
      mark();
    }
    busy = false;
  };
}
