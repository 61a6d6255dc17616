// U against D. A question is a mark, and those that share a cell are one disc with their count.
import { closest, frame, pointer, toX, toY } from "./charts.js";
import { fill, h, svg } from "./dom.js";
import { go } from "./route.js";
import { CELLS, cellOf } from "./selection.js";
import { counted, fixed, gradeOf, tally } from "./words.js";

const RADIUS = 10;
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
const MARKS = new Map([
  ["unlabelled", "m-3 -3h6v6h-6z"],
  ["right", "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"],
  ["wrong", "m-3.5 -3.5l7 7m0-7l-7 7"],
  ["unsettled", "m0 -4l4 7h-8z"],
]);

function dotOf([cell, rows]) {
  const [row] = rows;
  if (rows.length === 1) {
    const kind = gradeOf(row) ?? "unlabelled";
    const [x, y, shape] = [toX(row.uncertainty), toY(row.conflict), MARKS.get(kind)];
    return { x, y, to: { id: row.id }, words: [row.id, ` ${row.text}`], node: svg(`path.marks.${kind}`, { d: `M${x} ${y}${shape}` }) };
  }
  const [across, up] = cell.split("-").map(Number);
  const [x, y] = [toX((across + 0.5) / CELLS.across), toY((up + 0.5) / CELLS.up)];
  const shares = [...MARKS.keys()].map((kind) => [kind, rows.filter((each) => (gradeOf(each) ?? "unlabelled") === kind).length]).filter(([, count]) => count);
  let start = 0;
  const arcs = shares.map(([kind, count]) => {
    start += count;
    return svg(`circle.${kind}`, { r: RADIUS, pathLength: rows.length, "stroke-dasharray": `${count} ${rows.length}`, "stroke-dashoffset": count - start, transform: "rotate(-90)" });
  });
  const number = svg(rows.length < 1000 ? "text" : "text.long", { y: 3, "text-anchor": "middle" }, COMPACT.format(rows.length));
  const node = svg("g.crowd", { transform: `translate(${x} ${y})` }, svg("circle.ground", { r: RADIUS }), arcs, number);
  return { x, y, to: { cell, page: null }, words: [counted(rows.length, "question"), `: ${shares.map(([kind, count]) => `${tally(count)} ${kind}`).join(", ")}`], node };
}

export function scatterChart(rows) {
  const dots = [...Map.groupBy(rows.filter(cellOf), cellOf)].map(dotOf).sort((a, b) => a.x - b.x || b.y - a.y);
  if (!dots.length) return h("p.empty", "No question here has a score.");
  const chart = frame("U against D. The arrow keys move among the questions, and Enter opens one", "Collective uncertainty U", "Conflict D", fixed);
  const ring = svg("circle.ring", { r: 0 });
  const graded = rows.some((row) => row.correct != null);
  const unsettled = () => rows.some((row) => row.unsettled) && h("span.unsettled", " △ unsettled");
  const unlabelled = () => rows.some((row) => row.correct == null) && h("span.unlabelled", " □ unlabelled");
  const legend = () => [graded && [h("span.right", "○ right"), " ", h("span.wrong", "✕ wrong"), unsettled(), unlabelled(), " · "], "a disc counts its questions"];
  const readout = h("p.readout.brief", { "aria-live": "polite" }, legend());
  let pointed = null;
  const point = (dot) => {
    pointed = dot;
    for (const [name, value] of Object.entries({ cx: dot?.x ?? 0, cy: dot?.y ?? 0, r: dot ? RADIUS + 3 : 0 })) ring.setAttribute(name, value);
    chart.classList.toggle("pointing", dot != null);
    fill(readout, dot ? [h("b", dot.words[0]), dot.words[1]] : legend());
  };
  const nearest = (event) => {
    const at = pointer(chart, event);
    const gap = (dot) => Math.hypot(dot.x - at.x, dot.y - at.y);
    const dot = closest(dots, gap);
    return gap(dot) < 14 ? dot : null;
  };
  const open = (dot) => dot && go(dot.to);
  chart.addEventListener("pointermove", (event) => point(nearest(event)));
  chart.addEventListener("pointerleave", () => point(null));
  chart.addEventListener("click", (event) => open(nearest(event)));
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) point(dots[dots.indexOf(pointed) + step] ?? pointed);
    else if (event.key === "Enter") open(pointed);
  });
  chart.setAttribute("tabindex", 0);
  chart.dataset.key = "scatter";
  chart.append(...dots.map((dot) => dot.node), ring);
  return [chart, readout];
}
