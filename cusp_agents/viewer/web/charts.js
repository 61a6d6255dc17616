// The accuracy–rejection curve and the scatter of U against D.
import { fill, h, svg } from "./dom.js";
import { go } from "./route.js";
import { within } from "./selection.js";
import { counted, fixed, percent } from "./words.js";

const BOX = { width: 400, height: 250, left: 54, right: 388, top: 12, bottom: 210 };
const toX = (value) => BOX.left + value * (BOX.right - BOX.left);
const toY = (value) => BOX.bottom - value * (BOX.bottom - BOX.top);

function frame(name, xLabel, yLabel, write) {
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((value) => [
    svg("line.rule", { x1: BOX.left, x2: BOX.right, y1: toY(value), y2: toY(value) }),
    svg("text", { x: BOX.left - 8, y: toY(value) + 4, "text-anchor": "end" }, write(value)),
    svg("text", { x: toX(value), y: BOX.bottom + 17, "text-anchor": value < 1 ? "middle" : "end" }, write(value)),
  ]);
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "group", "aria-label": name },
    ticks,
    svg("text", { x: toX(0.5), y: BOX.height - 4, "text-anchor": "middle" }, xLabel),
    svg("text", { transform: `translate(10 ${toY(0.5)}) rotate(-90)`, "text-anchor": "middle" }, yLabel),
  );
}

function pointer(chart, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
}

// What each distinct U would keep, were it the threshold.
function steps(labelled) {
  const scored = labelled.filter((row) => row.uncertainty != null);
  scored.sort((a, b) => a.uncertainty - b.uncertainty);
  const found = [];
  let right = 0;
  scored.forEach((row, index) => {
    right += row.correct;
    if (scored[index + 1] && within(scored[index + 1], row.uncertainty)) return;
    const kept = index + 1;
    found.push({ limit: row.uncertainty, kept, rejected: 1 - kept / labelled.length, accuracy: right / kept });
  });
  return found;
}

export function rejectionChart(rows, limit, moved) {
  const labelled = rows.filter((row) => row.correct != null);
  const all = steps(labelled);
  if (!all.length) return h("p.empty", "This needs questions with a gold answer and a score.");
  const chart = frame("Accuracy against rejection", "Share rejected, highest U first", "Accuracy of the rest", percent);
  const overall = toY(labelled.filter((row) => row.correct).length / labelled.length);
  // Among the tied lowest scores, rejecting more leaves the expected accuracy as it is.
  const line = [{ ...all[0], rejected: 1 - 1 / labelled.length }, ...all].map((step) => `${toX(step.rejected).toFixed(1)},${toY(step.accuracy).toFixed(1)}`);
  const handle = svg("g.handle", { tabindex: 0, role: "slider", "aria-label": "Threshold on U", "aria-valuemin": 0, "aria-valuemax": 1 });
  const readout = h("p.readout");
  let place = Math.max(all.findLastIndex((step) => step.limit <= limit + 1e-9), 0);
  const show = () => {
    const step = all[place];
    const x = toX(step.rejected);
    handle.setAttribute("aria-valuenow", step.limit);
    fill(handle, svg("line", { x1: x, x2: x, y1: BOX.top, y2: BOX.bottom }), svg("circle", { cx: x, cy: toY(step.accuracy), r: 7 }));
    fill(readout, h("b", `U ≤ ${fixed(step.limit)}`), ` keeps ${counted(step.kept, "question")}, `, h("b", `${percent(step.accuracy)} right`));
  };
  const move = (index) => {
    if (index === place || !all[index]) return;
    place = index;
    show();
    moved(all[place].limit);
  };
  const drag = (event) => {
    const { x } = pointer(chart, event);
    const gap = (step) => Math.abs(toX(step.rejected) - x);
    move(all.reduce((best, step, index) => (gap(step) < gap(all[best]) ? index : best), 0));
  };
  chart.classList.add("draggable");
  chart.addEventListener("pointerdown", (event) => (chart.setPointerCapture(event.pointerId), drag(event)));
  chart.addEventListener("pointermove", (event) => chart.hasPointerCapture(event.pointerId) && drag(event));
  handle.addEventListener("keydown", (event) => move(place + ({ ArrowLeft: 1, ArrowRight: -1 }[event.key] ?? 0)));
  chart.append(
    svg("line.chance", { x1: BOX.left, x2: BOX.right, y1: overall, y2: overall }),
    svg("polyline.curve", { points: line.join(" ") }),
    handle,
  );
  show();
  return [chart, readout];
}

// Right answers are rings and wrong ones crosses. Each kind is one path, so 10,000 draw at once.
const MARKS = [
  [null, "unlabelled", (x, y) => `M${x - 3} ${y - 3}h6v6h-6z`],
  [true, "right", (x, y) => `M${x - 3.5} ${y}a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0`],
  [false, "wrong", (x, y) => `M${x - 3.5} ${y - 3.5}l7 7m0-7l-7 7`],
];

export function scatterChart(rows) {
  const dots = rows.filter((row) => row.uncertainty != null).map((row) => ({ row, x: toX(row.uncertainty), y: toY(row.conflict) }));
  if (!dots.length) return h("p.empty", "No question has a score.");
  const chart = frame("U against D", "Collective uncertainty U", "Conflict D", fixed);
  const ring = svg("circle.ring", { r: 0 });
  const legend = () => (dots.some(({ row }) => row.correct != null) ? [h("span.right", "○ right"), " ", h("span.wrong", "✕ wrong")] : "Unlabelled questions");
  const readout = h("p.readout", legend());
  for (const [correct, kind, mark] of MARKS) {
    const marks = dots.filter(({ row }) => row.correct === correct).map(({ x, y }) => mark(+x.toFixed(1), +y.toFixed(1)));
    chart.append(svg(`path.marks.${kind}`, { d: [...new Set(marks)].join("") }));
  }
  const nearest = (event) => {
    const at = pointer(chart, event);
    const gap = (dot) => Math.hypot(dot.x - at.x, dot.y - at.y) - (dot.row.correct === false ? 0.01 : 0);
    const dot = dots.reduce((best, each) => (gap(each) < gap(best) ? each : best));
    return gap(dot) < 14 ? dot : null;
  };
  const point = (dot) => {
    for (const [name, value] of Object.entries({ cx: dot?.x ?? 0, cy: dot?.y ?? 0, r: dot ? 8 : 0 })) ring.setAttribute(name, value);
    chart.classList.toggle("pointing", dot != null);
    fill(readout, dot ? [h("b", dot.row.id), ` ${dot.row.text}`] : legend());
  };
  chart.addEventListener("pointermove", (event) => point(nearest(event)));
  chart.addEventListener("pointerleave", () => point(null));
  chart.addEventListener("click", (event) => {
    const dot = nearest(event);
    if (dot) go({ id: dot.row.id });
  });
  chart.append(ring);
  return [chart, readout];
}
