// Why answers are wrong: the count of each cause, which is also a filter, and what to try.
import { h } from "./dom.js";
import { href } from "./route.js";
import { card } from "./terms.js";
import { counted, tally, withCode } from "./words.js";

const NAMED = 3;

// As in `cusp eval`, which breaks ties in the order of the ids.
function mostNamed(rows) {
  const names = rows.toSorted((a, b) => (a.id < b.id ? -1 : 1)).flatMap((row) => row.blamed ?? []);
  const most = [...Map.groupBy(names, String)].sort(([, a], [, b]) => b.length - a.length).slice(0, NAMED);
  return most.length > 0 && h("p.note.named", `Named most: ${most.map(([name, times]) => `${name} (${tally(times.length)})`).join(", ")}`);
}

const surelyWrong = (rows) => rows.filter((row) => !row.unsettled).length;
const unsettledIn = (rows) => (surelyWrong(rows) < rows.length ? ` and ${tally(rows.length - surelyWrong(rows))} unsettled` : "");

export function causesCard(run, rows, at) {
  const wrong = Map.groupBy(rows.filter((row) => row.cause), (row) => row.cause);
  const found = run.about.causes.filter(([kind]) => wrong.has(kind)).sort(([a], [b]) => wrong.get(b).length - wrong.get(a).length);
  const items = found.map(([kind, label, advice]) => {
    const on = at.cause === kind;
    const settings = { href: href({ cause: on ? null : kind, page: null, cell: null }), "aria-current": on && "true", "data-key": `cause ${kind}` };
    return h("li", h("a.button", settings, h("b", tally(surelyWrong(wrong.get(kind)))), " ", label, unsettledIn(wrong.get(kind)) && h("small", unsettledIn(wrong.get(kind)))), h("p.note", h("b", `${kind}: `), withCode(advice)), mostNamed(wrong.get(kind)));
  });
  const total = [...wrong.values()].flat();
  return items.length > 0 && card("Why answers are wrong", `${counted(surelyWrong(total), "wrong answer")}${unsettledIn(total)}, and what to try`, h("ul.causes", items));
}
