// What `cusp tune` found: each policy's price against its coverage, beside each member alone.
import { frame, toX, toY } from "./charts.js";
import { grid, h, svg } from "./dom.js";
import { card } from "./terms.js";
import { percent } from "./words.js";

const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const policyName = ({ members, cascade }) => members.join(cascade ? ", then " : " + ");

// Where a price lies from 0 to 1, and back. Prices far apart go on a logarithmic axis.
function priceAxis(prices) {
  const [low, high] = [Math.min(...prices) / 1.3, Math.max(...prices) * 1.3];
  const end = 4 * Number((high / 4).toPrecision(1)) || 1; // so that the ticks are round
  const top = end < high / 1.3 ? 2 * end : end;
  if (low <= 0 || high < 20 * low) return [(price) => price / top, (place) => place * top];
  return [(price) => Math.log(price / low) / Math.log(high / low), (place) => low * (high / low) ** place];
}

export function tunedCard({ risk, unit, alone, policies, chosen, certified }) {
  if (!alone.length) return null;
  const [scale, priced] = unit === "dollars" ? [1000, "Dollars a thousand questions"] : [1, "Calls a question"];
  const [placeOf, priceAt] = priceAxis([...alone, ...policies, chosen ?? alone[0]].map(({ price }) => price));
  const written = (price) => SHORT.format(scale * price);
  const chart = frame("Price against coverage", priced, "Coverage", percent, (place) => written(priceAt(place)));
  const at = ({ price, coverage }) => [toX(placeOf(price)), toY(coverage)];
  const winner = certified && [{ ...chosen, coverage: certified.count / certified.total }];
  const series = [["certified", "◆ certified", winner || [], "m0 -7l7 7l-7 7l-7 -7z"], ["policy", "○ a policy", policies, "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"], ["member", "□ a member alone", alone, "m-3 -3h6v6h-6z"]];
  const marks = series.flatMap(([kind, , points, shape]) => points.map((point) => svg(`path.point.${kind}`, { d: `M${at(point).join(" ")}${shape}` }, svg("title", policyName(point)))));
  chart.append(svg("polyline.frontier", { points: policies.map(at).join(" ") }), ...marks.toReversed());
  const rows = series.flatMap(([, label, points]) => points.map((point) => [policyName(point), label, written(point.price), percent(point.coverage)]));
  const hint = `at a risk of ${percent(risk)}; ${certified ? "all but the certified one are" : "nothing is certified, and all are"} in hindsight`;
  return card("Price against coverage", hint, h("div.panels.tuned", chart, grid(["Asks", "Kind", priced, "Coverage"], rows)));
}
