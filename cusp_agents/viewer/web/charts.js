// The axes that the charts share. Both run from 0 to 1.
import { svg } from "./dom.js";

export const BOX = { width: 400, height: 250, left: 54, right: 388, top: 12, bottom: 210 };
export const toX = (value) => BOX.left + value * (BOX.right - BOX.left);
export const toY = (value) => BOX.bottom - value * (BOX.bottom - BOX.top);

export function frame(name, xLabel, yLabel, write, writeX = write) {
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((value) => [
    svg("line.rule", { x1: BOX.left, x2: BOX.right, y1: toY(value), y2: toY(value) }),
    svg("text", { x: BOX.left - 8, y: toY(value) + 4, "text-anchor": "end" }, write(value)),
    svg("text", { x: toX(value), y: BOX.bottom + 17, "text-anchor": value < 1 ? "middle" : "end" }, writeX(value)),
  ]);
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "group", "aria-label": name },
    ticks,
    svg("text", { x: toX(0.5), y: BOX.height - 4, "text-anchor": "middle" }, xLabel),
    svg("text", { transform: `translate(10 ${toY(0.5)}) rotate(-90)`, "text-anchor": "middle" }, yLabel),
  );
}

export function pointer(chart, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
}

export const closest = (items, gap) => items.reduce((best, each) => (gap(each) < gap(best) ? each : best));
