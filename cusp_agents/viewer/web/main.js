// Choosing the view, keeping the reader's place, the keys, and following a live run.
import { RunData, SERVED } from "./data.js";
import { fill, h } from "./dom.js";
import { flipView, flipsOf } from "./flips.js";
import { drawFrame, masthead, notices } from "./frame.js";
import { overview } from "./overview.js";
import { questionView } from "./question.js";
import { isQueue, queueView } from "./queue.js";
import { route } from "./route.js";
import { savingBar, undo } from "./saving.js";
import { selected } from "./selection.js";
import { subagentView } from "./subagents.js";
import { glossary } from "./terms.js";

const POLL_MS = 1000;
const NARROWING = ["cell", "cause", "page", "agent"]; // their result may lie far from the control
const RUNS = Array.from({ length: Number(document.body.dataset.runs) }, (_, index) => new RunData(index));
const stage = h("main");
const lists = new Map(); // the views of whole runs, each kept as the reader left it
let shown = { at: {} };
let latest = 0;
let wake = () => {};

// With two runs and none named, the page compares them.
const runsAt = (at) => (RUNS[at.run] instanceof RunData ? [RUNS[at.run]] : RUNS);

// All that a question's page would be drawn anew for.
function stateAt(at) {
  const states = runsAt(at).map((run) => {
    const { version, labels, correct, cause } = run.row(at.id) ?? run.rows.find((row) => row.item === at.id) ?? {};
    return [run.outages, run.about.manifest?.created, version, labels, correct, cause];
  });
  return JSON.stringify(states);
}

function makeView(runs, name) {
  if (runs.length > 1) return flipView(runs);
  if (SERVED && isQueue(name)) return queueView(runs[0], name);
  return name === "subagents" ? subagentView(runs[0]) : overview(runs[0]);
}

async function viewAt(at) {
  const runs = runsAt(at);
  const key = [runs.map((run) => run.index), at.view].join(" ");
  const listed = () => {
    if (runs.length > 1) return flipsOf(runs, at);
    return at.view ? (lists.get(key)?.listed?.(at) ?? []) : selected(runs[0], at);
  };
  if (at.id) return questionView(runs, listed, at);
  if (lists.has(key)) await lists.get(key).refresh();
  else lists.set(key, await makeView(runs, at.view));
  return lists.get(key);
}

// A question is drawn anew after each save, when the reader may be typing the next gold.
function keepDrafts(inputs) {
  const typed = new Map(inputs.filter((input) => input.value !== input.defaultValue).map((input) => [input.dataset.key, input.value]));
  for (const input of stage.querySelectorAll("input")) input.value = typed.get(input.dataset.key) ?? input.value;
}

function reveal(node, block) {
  node?.focus({ preventScroll: true });
  node?.scrollIntoView({ block });
}

// A list comes back where it was left, with the focus on the question that was open.
function place(view, at, before) {
  if (at.id !== before.id || !at.id) scrollTo(0, view.top ?? 0);
  const row = !at.id && [...stage.querySelectorAll("a")].find((link) => link.dataset.key === `open ${before.id}`);
  if (row) row.focus();
  else if (view.focus) view.focus();
  else if (before.id !== at.id && document.activeElement === document.body) stage.querySelector("h1")?.focus({ preventScroll: true });
  if (at.open && at.open !== before.open) stage.querySelector(".details h2")?.scrollIntoView({ block: "center" });
  else if (at.round && (at.round !== before.round || at.id !== before.id)) reveal(stage.querySelector(".round[aria-current]"), "nearest");
}

// `left` is the address before, which typing and dragging may have changed since it was drawn.
async function render(left = shown.at) {
  const hadFocus = document.activeElement !== document.body;
  const [at, turn] = [route(), ++latest];
  const state = stateAt(at);
  const view = await viewAt(at);
  if (turn !== latest) return;
  const before = shown;
  shown = { view, at, state };
  if (before.view) before.view.top = scrollY;
  drawFrame(RUNS, runsAt(at), at);
  if (view !== before.view) {
    const drafts = at.id && at.id === before.at.id ? [...stage.querySelectorAll("input")] : [];
    fill(stage, view.node);
    if (drafts.length) keepDrafts(drafts);
    place(view, at, before.at);
  } else if (NARROWING.some((key) => at[key] && at[key] !== left[key]) || (hadFocus && document.activeElement === document.body)) {
    reveal(stage.querySelector(".result"), "start");
  }
}

async function follow() {
  if ((await Promise.all(RUNS.map((run) => run.update()))).includes(true)) {
    const at = route();
    drawFrame(RUNS, runsAt(at), at);
    if (at.id && stateAt(at) !== shown.state) await render();
    else await shown.view?.refresh();
  }
  const timer = setTimeout(() => wake(), RUNS.some((run) => run.catchingUp) ? 0 : POLL_MS);
  wake = () => (clearTimeout(timer), (wake = () => {}), follow());
}

// The arrow keys are left to a control or a scrolling box that has the focus.
function takesKey({ target, key, altKey, ctrlKey, metaKey }) {
  const sideways = key === "ArrowLeft" || key === "ArrowRight";
  const overflows = sideways ? target.scrollWidth > target.clientWidth : target.scrollHeight > target.clientHeight;
  return altKey || ctrlKey || metaKey || target.matches?.("input, select") || (key.startsWith("Arrow") && overflows && target.matches(".scroll, pre, .hint"));
}

function onKey(event) {
  if (glossary.matches(":popover-open")) return false;
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (isUndo) return !event.target.value && !event.repeat && undo();
  return !takesKey(event) && shown.view?.onKey?.(event.key, event);
}

addEventListener("keydown", (event) => onKey(event) && event.preventDefault());
addEventListener("amended", () => drawFrame(RUNS, runsAt(route()), route())); // whose links keep the address
addEventListener("saved", () => route().id && wake());
document.getElementById("unfinished")?.remove();
history.scrollRestoration = "manual";
document.body.prepend(masthead, notices, stage, savingBar, glossary);
await Promise.all(RUNS.map((run) => run.update()));
// Pairing reads every trace of both runs. Each run's own tab works meanwhile.
if (RUNS.length > 1) {
  drawFrame(RUNS, runsAt(route()), route());
  fill(stage, h("p.empty", "Computing…"));
}
addEventListener("hashchange", ({ oldURL }) => render(route(new URL(oldURL).hash)));
await render();
if (SERVED) setTimeout(follow, RUNS.some((run) => run.catchingUp) ? 100 : POLL_MS);
