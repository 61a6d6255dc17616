// Which questions the address selects, and in what order. The arrow keys follow the same list.

// By default the surer half of the run counts as confident.
export function threshold(rows, at) {
  const given = Number.parseFloat(at.threshold);
  if (Number.isFinite(given)) return Math.min(Math.max(given, 0), 1);
  const scores = rows.map((row) => row.uncertainty).filter((u) => u != null).sort((a, b) => a - b);
  return scores[(scores.length - 1) >> 1] ?? 0.5;
}

export const within = (row, limit) => row.uncertainty != null && row.uncertainty <= limit + 1e-9;

export const FILTERS = new Map([
  ["", ["All", () => true]],
  ["wrong", ["Wrong", (row) => row.correct === false]],
  ["confident", ["Confident and wrong", (row, limit) => row.correct === false && !row.degraded && within(row, limit)]],
  ["conflict", ["Conflict", (row) => row.rounds.some(([pattern]) => pattern === "conflict")]],
  ["failed", ["Failed draws", (row) => row.failed_draws > 0 || row.degraded || row.error != null]],
]);

const COLLATOR = new Intl.Collator("en", { numeric: true });
const SORTABLE = ["id", "text", "answer", "correct", "uncertainty", "conflict", "subject"];

export function order(at) {
  const given = at.sort ?? (at.filter === "confident" ? "uncertainty" : "");
  const key = given.replace(/^-/, "");
  return { key: SORTABLE.includes(key) ? key : "position", sign: given.startsWith("-") ? -1 : 1 };
}

export function searched(rows, at) {
  const words = (at.search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const text = (row) => `${row.id} ${row.text} ${row.answer ?? ""} ${row.tags}`.toLowerCase();
  return rows.filter(
    (row) =>
      (!at.subject || row.subject === at.subject) &&
      (!at.dissenter || row.dissenters.includes(at.dissenter)) &&
      words.every((word) => text(row).includes(word)),
  );
}

export function selected(rows, at) {
  const limit = threshold(rows, at);
  const [, passes] = FILTERS.get(at.filter) ?? FILTERS.get("");
  const { key, sign } = order(at);
  const compare = ({ [key]: a }, { [key]: b }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "string" ? COLLATOR.compare(a, b) : a - b);
  };
  return searched(rows, at).filter((row) => passes(row, limit)).sort(compare);
}

// The shared questions whose grade changed or, without grades, whose answer did.
export function flipped([first, second]) {
  return first.rows.filter((a) => {
    const b = second.row(a.id);
    if (!b) return false;
    return a.correct != null && b.correct != null ? a.correct !== b.correct : a.answer !== b.answer;
  });
}
