// Which questions the address selects, and in what order. The arrow keys follow the same list.
//
// The scope is what the filter bar leaves, and every figure is of it. The table narrows that by
// grade, cause or place in the plot, by which no accuracy could be measured.
import { gradeOf } from "./words.js";

const own = (table, name) => (Object.hasOwn(table, name) ? table[name] : null);
export const fieldOf = (row, name) => own(row.fields, name);
export const scoreOf = (row, name) => own(row.signals, name) ?? (["uncertainty", "conflict"].includes(name) ? row[name] : null);
export const asNumber = (text) => (text?.trim() ? Number(text) : NaN);

// The signal to go by: the reader's choice, or else the recommended one.
export function signalAt(run, at) {
  const [name, label] = run.about.signals.find(([each]) => each === at.signal) ?? run.about.signals[0];
  return { name, label };
}

// By default the surer half of the run counts as confident.
export function threshold(run, at) {
  const signal = signalAt(run, at);
  const given = signal.name === at.signal ? asNumber(at.threshold) : NaN;
  if (Number.isFinite(given)) return { ...signal, limit: given };
  const scores = Float64Array.from(run.rows.filter((row) => row.answered).map((row) => scoreOf(row, signal.name)).filter((score) => score != null)).sort();
  return { ...signal, limit: scores[(scores.length - 1) >> 1] ?? 0.5 };
}

// Scores that differ by float error are one. What has no answer or no score is never accepted.
export const accepted = (row, { name, limit }) => row.answered && (scoreOf(row, name) ?? Infinity) <= limit + 1e-12 * Math.min(Math.abs(limit) * 1e3, 1);

export const STATES = new Map([
  ["conflict", ["Conflict", (row) => row.rounds.some(([pattern]) => pattern === "conflict")]],
  ["failed", ["Failed draws", (row) => row.failed_draws > 0 || row.degraded || row.error != null]],
  ["degraded", ["Degraded", (row) => row.degraded && row.answered]],
  ["unanswered", ["No answer", (row) => !row.answered]],
  ["withheld", ["Held back", (row) => row.action != null && row.action !== "answer"]],
  ["skipped", ["Skipped rounds", (row) => row.skipped > 0]],
]);

export const GRADED = new Map([
  ["", ["All", () => true]],
  ["wrong", ["Wrong", (row) => gradeOf(row) === "wrong"]],
  ["unsettled", ["Unsettled", (row) => row.unsettled]],
  ["confident", ["Confident and wrong", (row, cut) => gradeOf(row) === "wrong" && !row.degraded && accepted(row, cut)]],
]);

export const NO_VALUE = "(none)";
export const fieldNames = (rows) => [...rows.reduce((names, row) => (Object.keys(row.fields).forEach((name) => names.add(name)), names), new Set())];

// `wanted` is a value, NO_VALUE, or a range of numbers such as "10..20".
function holding(name, wanted) {
  const [low, high] = wanted.split("..").map(asNumber);
  return (row) => {
    const value = fieldOf(row, name);
    return (value ?? NO_VALUE) === wanted || (asNumber(value) >= low && asNumber(value) <= high);
  };
}

const COMPARISONS = {
  ":": (value, wanted) => value.toLowerCase().includes(wanted),
  "=": (value, wanted) => value.toLowerCase() === wanted,
  "<": (value, wanted) => asNumber(value) < asNumber(wanted),
  ">": (value, wanted) => asNumber(value) > asNumber(wanted),
  "<=": (value, wanted) => asNumber(value) <= asNumber(wanted),
  ">=": (value, wanted) => asNumber(value) >= asNumber(wanted),
};

// A term is a word, or a test of a field or a signal, such as `topic:magnets` or `doubt>0.5`.
function matching(term, run) {
  const [, key, sign, wanted] = term.match(/^(.+?)(<=|>=|[:=<>])(.*)$/) ?? [];
  const named = (name) => name.toLowerCase() === key;
  const field = key && fieldNames(run.rows).find(named);
  const [signal] = run.about.signals.find((names) => names.some(named)) ?? [];
  const value = field ? (row) => fieldOf(row, field) : signal && ((row) => scoreOf(row, signal));
  if (value) return (row) => value(row) != null && COMPARISONS[sign](String(value(row)), wanted);
  return (row) => [row.id, row.text, row.answer, ...Object.values(row.fields)].join(" ").toLowerCase().includes(term);
}

// The address's filters on the data, each as [key, label, test].
export function conditions(at) {
  return Object.entries(at).flatMap(([key, value]) => {
    if (!value) return [];
    const name = key.match(/^where\.(.+)/s)?.[1];
    if (name) return [[key, `${name}: ${value}`, holding(name, value)]];
    if (key === "subject") return [[key, value, (row) => row.subject === value]];
    return key === "dissenter" ? [[key, `${value} dissents`, (row) => row.dissenters.includes(value)]] : [];
  });
}

export const scopeKeys = (at) => Object.fromEntries(["search", "only", ...conditions(at).map(([key]) => key)].map((key) => [key, at[key]]));

// What stays as it is from one tab to the next.
export const keptKeys = (at) => ({ ...scopeKeys(at), signal: at.signal, threshold: at.threshold });

// "doubt < 0.2" is one term.
function withoutSpaces(search, run) {
  if (!/\s/.test(search)) return search;
  const names = [...fieldNames(run.rows), ...run.about.signals.flat()].map((name) => name.toLowerCase());
  return search.replace(/([^\s"<>=:]+)\s*(<=|>=|[:=<>])\s*/g, (whole, name, sign) => (names.includes(name) ? name + sign : whole));
}

export function scope(run, at) {
  const terms = withoutSpaces((at.search ?? "").toLowerCase(), run).match(/(?:"[^"]*"?|\S)+/g) ?? [];
  const tests = [...conditions(at).map(([, , test]) => test), ...terms.map((term) => matching(term.replaceAll('"', ""), run))];
  if (STATES.has(at.only)) tests.push(STATES.get(at.only)[1]);
  return run.rows.filter((row) => tests.every((test) => test(row)));
}

// The plot of U against D is cut into cells, and a row is in one of them if it has a score.
export const CELLS = { across: 14, up: 8 };
const band = (value, count) => Math.min(Math.max(Math.floor(value * count), 0), count - 1);
export const cellOf = (row) => row.uncertainty != null && `${band(row.uncertainty, CELLS.across)}-${band(row.conflict, CELLS.up)}`;

export function narrowed(rows, cut, at) {
  const [, passes] = GRADED.get(at.filter) ?? GRADED.get("");
  return rows.filter((row) => passes(row, cut) && (!at.cause || row.cause === at.cause) && (!at.cell || cellOf(row) === at.cell));
}

export const COLLATOR = new Intl.Collator("en", { numeric: true });
const SORTABLE = ["id", "text", "answer", "correct", "signal", "uncertainty", "conflict", "cause", "subject"];

export function order(at, sortable = SORTABLE) {
  const given = at.sort ?? (at.filter === "confident" ? "signal" : "");
  const key = given.replace(/^-/, "");
  return { key: sortable.includes(key) ? key : "position", sign: given.startsWith("-") ? -1 : 1 };
}

export function selected(run, at) {
  const cut = threshold(run, at);
  const { key, sign } = order(at);
  return sortedBy(narrowed(scope(run, at), cut, at), (row) => (key === "signal" ? scoreOf(row, cut.name) : row[key]), sign);
}

// What has no value comes last, either way.
export function sortedBy(rows, value, sign) {
  return rows.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "string" ? COLLATOR.compare(a, b) : a - b);
  });
}
