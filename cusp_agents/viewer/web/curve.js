// Accuracy against rejection, with the threshold that can be dragged along it.
import { BOX, closest, frame, pointer, toX, toY } from "./charts.js";
import { fill, h, svg } from "./dom.js";
import { FORMS } from "./report.js";
import { accepted, scoreOf } from "./selection.js";
import { fixed, percent, tally } from "./words.js";

// What each distinct score would answer, were it the threshold. Failures are rejected first.
function steps(labelled, name) {
  const scored = labelled.filter((row) => row.answered && scoreOf(row, name) != null);
  scored.sort((a, b) => scoreOf(a, name) - scoreOf(b, name));
  const found = [];
  let [wrong, unsettled] = [0, 0];
  scored.forEach((row, index) => {
    const [limit, kept] = [scoreOf(row, name), index + 1];
    wrong += !row.correct;
    unsettled += row.unsettled;
    if (scored[kept] && accepted(scored[kept], { name, limit })) return;
    found.push({ limit, kept, wrong, unsettled, x: toX(1 - kept / labelled.length), y: toY(1 - wrong / kept) });
  });
  return found;
}

export function rejectionChart(rows, cut, moved) {
  const labelled = rows.filter((row) => row.correct != null);
  const all = steps(labelled, cut.name);
  if (!all.length) return h("p.empty", "This needs answers with a gold and a score.");
  const chart = frame("Accuracy against rejection", `Share rejected, highest ${cut.label} first`, "Accuracy of the rest", percent);
  const overall = toY(labelled.filter((row) => row.correct).length / labelled.length);
  // Among the tied lowest scores, rejecting more leaves the expected accuracy as it is.
  const line = [{ ...all[0], x: toX(1 - 1 / labelled.length) }, ...all, { x: toX(0), y: overall }];
  const range = { "aria-valuemin": all[0].limit, "aria-valuemax": all.at(-1).limit };
  const handle = svg("g.handle", { tabindex: 0, role: "slider", "aria-label": `Threshold on ${cut.label}`, "data-key": "threshold", ...range });
  const readout = h("p.readout.threshold");
  const taken = labelled.filter((row) => accepted(row, cut)).length;
  let place = all.findIndex((step) => step.kept >= taken) - (taken === 0); // -1 answers nothing
  const show = (limit) => {
    const { x, y, kept, wrong, unsettled } = all[place] ?? { ...all[0], x: toX(1), kept: 0 };
    fill(handle, svg("line", { x1: x, x2: x, y1: BOX.top, y2: BOX.bottom }), svg("circle", { cx: x, cy: y, r: 7 }));
    const errors = kept > 0 && [", ", h("span", "with an ", h("b", `error rate of ${FORMS.share(wrong / kept)}`)), unsettled > 0 && `, counting ${tally(unsettled)} unsettled`];
    fill(readout, `${cut.label} ≤ ${fixed(limit)} `, h("b", `answers ${FORMS.share(kept / labelled.length)}`), ` (${tally(kept)} of ${tally(labelled.length)}${labelled.length < rows.length ? " labelled" : ""})`, errors);
    handle.setAttribute("aria-valuenow", limit);
    handle.setAttribute("aria-valuetext", readout.textContent);
  };
  const move = (index) => {
    const next = Math.min(Math.max(index, 0), all.length - 1);
    if (next === place) return;
    place = next;
    show(all[place].limit);
    moved(all[place].limit);
  };
  const drag = (event) => {
    const { x } = pointer(chart, event);
    move(all.indexOf(closest(all, (step) => Math.abs(step.x - x))));
  };
  const leap = Math.ceil(all.length / 10);
  const strides = { ArrowLeft: 1, ArrowUp: 1, ArrowRight: -1, ArrowDown: -1, PageUp: leap, PageDown: -leap, Home: all.length, End: -all.length };
  chart.classList.add("draggable");
  chart.addEventListener("pointerdown", (event) => (chart.setPointerCapture(event.pointerId), chart.classList.add("held"), drag(event)));
  chart.addEventListener("pointermove", (event) => chart.hasPointerCapture(event.pointerId) && drag(event));
  chart.addEventListener("lostpointercapture", () => chart.classList.remove("held"));
  handle.addEventListener("keydown", (event) => strides[event.key] && (event.preventDefault(), move(place + strides[event.key])));
  chart.append(
    svg("line.chance", { x1: BOX.left, x2: BOX.right, y1: overall, y2: overall }),
    svg("polyline.curve", { points: line.map(({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ") }),
    handle,
  );
  show(cut.limit);
  return [chart, readout];
}
