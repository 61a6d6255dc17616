// Choosing the view, keeping the reader's place, the keys, and following a live run.
import { RunData, SERVED } from "./data.js";
import { fill, h } from "./dom.js";
import { flipView, flipsOf } from "./flips.js";
import { drawFrame, masthead, notices } from "./frame.js";
import { overview } from "./overview.js";
import { questionView } from "./question.js";
import { route } from "./route.js";
import { selected } from "./selection.js";
import { subagentView } from "./subagents.js";

const POLL_MS = 1000;
const RUNS = Array.from({ length: Number(document.body.dataset.runs) }, (_, index) => new RunData(index));
const stage = h("main");
const lists = new Map(); // the views of whole runs, each kept as the reader left it
let shown = { at: {} };
let latest = 0;

// With two runs and none named, the page compares them.
const runsAt = (at) => (RUNS[at.run] instanceof RunData ? [RUNS[at.run]] : RUNS);

// All that a question's page would be drawn anew for.
function stateAt(at) {
  const states = runsAt(at).map((run) => {
    const { version, correct, cause } = run.row(at.id) ?? {};
    return [run.outages, run.about.manifest?.created, version, correct, cause];
  });
  return JSON.stringify(states);
}

async function viewAt(at) {
  const runs = runsAt(at);
  if (at.id) return questionView(runs, () => (runs.length > 1 ? flipsOf(runs) : selected(runs[0], at)), at);
  const make = runs.length > 1 ? flipView : at.view === "subagents" ? subagentView : overview;
  const key = `${make.name} ${runs[0].index}`;
  if (lists.has(key)) await lists.get(key).refresh();
  else lists.set(key, await make(runs.length > 1 ? runs : runs[0]));
  return lists.get(key);
}

// A list comes back where it was left, with the focus on the question that was open.
function place(view, at, before) {
  if (at.id !== before.id || !at.id) scrollTo(0, view.top ?? 0);
  const row = !at.id && [...stage.querySelectorAll(".opens a")].find((link) => link.dataset.key === `open ${before.id}`);
  if (row) row.focus();
  else if (before.id !== at.id && document.activeElement === document.body) stage.querySelector("h1")?.focus({ preventScroll: true });
  if (at.open && at.open !== before.open) stage.querySelector(".details h2")?.scrollIntoView({ block: "center" });
}

async function render() {
  const [at, turn] = [route(), ++latest];
  const state = stateAt(at);
  const view = await viewAt(at);
  if (turn !== latest) return;
  const before = shown;
  shown = { view, at, state };
  if (before.view) before.view.top = scrollY;
  drawFrame(RUNS, runsAt(at), at);
  if (view === before.view) return;
  fill(stage, view.node);
  place(view, at, before.at);
}

async function follow() {
  if ((await Promise.all(RUNS.map((run) => run.update()))).includes(true)) {
    const at = route();
    drawFrame(RUNS, runsAt(at), at);
    if (at.id && stateAt(at) !== shown.state) await render();
    else await shown.view?.refresh();
  }
  setTimeout(follow, RUNS.some((run) => run.catchingUp) ? 0 : POLL_MS);
}

// The arrow keys are left to a control or a scrolling box that has the focus.
function takesKey({ target, key, altKey, ctrlKey, metaKey }) {
  const sideways = key === "ArrowLeft" || key === "ArrowRight";
  const overflows = sideways ? target.scrollWidth > target.clientWidth : target.scrollHeight > target.clientHeight;
  return altKey || ctrlKey || metaKey || target.matches?.("input, select") || (key !== "Escape" && overflows && target.matches(".scroll, pre, .hint"));
}

addEventListener("keydown", (event) => !takesKey(event) && shown.view?.onKey?.(event.key) && event.preventDefault());
history.scrollRestoration = "manual";
document.body.prepend(masthead, notices, stage);
await Promise.all(RUNS.map((run) => run.update()));
// Pairing reads every trace of both runs. Each run's own tab works meanwhile.
if (RUNS.length > 1) {
  drawFrame(RUNS, runsAt(route()), route());
  fill(stage, h("p.empty", "Computing…"));
}
addEventListener("hashchange", render);
await render();
if (SERVED) setTimeout(follow, RUNS.some((run) => run.catchingUp) ? 100 : POLL_MS);
