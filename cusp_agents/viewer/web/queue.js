// A queue of tasks for a person. The next ones are loaded ahead, so that a key never waits.
import { certificateCard, startForm } from "./certificate.js";
import { fill, h } from "./dom.js";
import { save, undo, unsavedCount } from "./saving.js";
import { taskView } from "./task.js";
import { counted, problem, withCode } from "./words.js";

const [BATCH, LOW, DRAWN_AHEAD] = [20, 10, 4];
const QUEUES = {
  label: { empty: "No other question is worth labelling." },
  review: { title: "Held back by the gate", noun: "review", empty: "Nothing else waits for a review. An answer that has a gold needs none." },
  settle: { title: "Does the answer mean the same as the gold?", noun: "unsettled grade", empty: "No other grade is unsettled." },
};
export const isQueue = (view) => Object.hasOwn(QUEUES, view);
const keyOf = ({ id, field }) => JSON.stringify([id, field]);

export function queueView(run, queue) {
  const [head, body, trouble] = [h("div.slot"), h("div"), h("div.slot")];
  const certificate = queue === "label" && certificateCard(run, restart);
  const line = []; // the first is the one in view
  const [answered, passed] = [new Set(), new Set()];
  let [started, risk, fresh, busy, stale, spent] = [!certificate, null, true, false, false, false];

  function answer(task, edit, words) {
    if (task !== line[0]) return;
    line.shift();
    (edit ? answered : passed).add(keyOf(task));
    if (edit) {
      const hooks = { undone: () => putBack(task, 0), refused: (why) => putBack(task, 1, why) };
      save(run, { id: task.id, field: task.field, random: task.random, ...edit }, `${task.field ? `${task.field} of ` : ""}${task.id} ${words}`, hooks);
    }
    show();
    if (line.length < LOW && !spent) refresh();
  }

  // One that was refused comes next, and not under the reader's fingers.
  function putBack(task, place, why) {
    if (!answered.delete(keyOf(task)) || !started) return;
    line.splice(place, 0, task);
    fill(task.view.remark, why && problem(withCode(why)));
    show();
  }

  function again() {
    passed.clear();
    spent = false;
    refresh();
  }

  function ending() {
    if (!spent) return h("p.empty", "Finding the next questions…");
    return h("div.empty", h("p", QUEUES[queue].empty), passed.size > 0 && h("button.button", { onclick: again }, `Go through the ${passed.size} skipped`));
  }

  function show() {
    for (const task of line.slice(0, DRAWN_AHEAD)) task.view ??= taskView(run, task, queue, (edit, words) => answer(task, edit, words));
    const view = line[0]?.view;
    if (view && body.contains(view.node)) return;
    const skip = h("button.button", { onclick: () => answer(line[0]) }, "Skip");
    const keys = h("small.keys", view?.node.querySelector("input") ? "Enter in an empty box skips · Ctrl+Z undoes" : "→ skips · Backspace undoes");
    fill(body, view ? [view.node, h("p.skipping", skip, keys, certificate && h("small", line[0].random ? "Skipping the hard ones would bias the sample." : "A skipped question counts as an error until it has a label."))] : ending());
    view?.focus();
  }

  function take(found, count) {
    if (!started) return;
    fill(trouble, found.problem && !found.down && problem(withCode(found.problem)));
    if (found.problem) return line.length || found.down || (certificate ? restart() : fill(body));
    const known = new Set([...line.map(keyOf), ...answered, ...passed]);
    const added = found.tasks.filter((task) => !known.has(keyOf(task)));
    line.push(...added);
    [fresh, spent] = [false, count ? !added.length && !unsavedCount() : spent];
    if (certificate) certificate.show(found.progress);
    if (!certificate) fill(head, h("p.left", h("b", QUEUES[queue].title), " ", h("span.muted", `${counted(found.left, QUEUES[queue].noun)} to go`)));
    else if (!head.contains(certificate.node)) fill(head, certificate.node);
    show();
  }

  async function refresh() {
    stale = true;
    if (busy || !started) return;
    busy = true;
    while (stale && started) {
      stale = false;
      const count = line.length < LOW ? Math.min(BATCH + unsavedCount(), 100) : 0;
      take(await run.send("queue", { queue, count, risk, fresh, passed: [...passed].map((key) => JSON.parse(key)) }), count);
    }
    busy = false;
  }

  function start(chosen) {
    [started, risk] = [true, chosen];
    show();
    refresh();
  }

  function restart() {
    [started, spent, line.length] = [false, false, 0];
    fill(head);
    fill(body, startForm(start));
    focus();
  }

  function onKey(key, event) {
    if (event.repeat) return false; // a key that is held down would label questions unseen
    if (key === "Backspace") return undo();
    if (key === "ArrowRight" && line.length) return answer(line[0]), true;
    return line[0]?.view.onKey(key);
  }

  if (started) start(null);
  else fill(body, startForm(start));
  addEventListener("saved", () => body.isConnected && !unsavedCount() && refresh());
  const focus = () => (line.length ? line[0].view.focus() : body.querySelector("[data-first]")?.focus());
  return { node: [head, trouble, body], onKey, focus, refresh: () => void refresh() };
}
