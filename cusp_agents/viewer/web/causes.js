// Why answers are wrong: the count of each cause, which is also a filter, and what to try.
import { card, h } from "./dom.js";
import { href } from "./route.js";
import { counted, tally, withCode } from "./words.js";

export function causesCard(run, rows, at) {
  const wrong = Map.groupBy(rows.filter((row) => row.cause), (row) => row.cause);
  const found = run.about.causes.filter(([kind]) => wrong.has(kind)).sort(([a], [b]) => wrong.get(b).length - wrong.get(a).length);
  const items = found.map(([kind, label, advice]) => {
    const on = at.cause === kind;
    const settings = { href: href({ cause: on ? null : kind, page: null, cell: null }), "aria-current": on && "true", "data-key": `cause ${kind}` };
    return h("li", h("a.button", settings, h("b", tally(wrong.get(kind).length)), " ", label), h("p.note", h("b", `${kind}: `), withCode(advice)));
  });
  const total = [...wrong.values()].flat().length;
  return items.length > 0 && card("Why answers are wrong", `${counted(total, "wrong answer")}, and what to try`, h("ul.causes", items));
}
