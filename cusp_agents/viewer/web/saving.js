// Edits on their way to the disk, in the order made. None is called saved until the server says so.
import { fill, h } from "./dom.js";
import { counted, withCode } from "./words.js";

const RETRY_MS = 1000;
const unsaved = [];
const undoable = [];
const message = h("p", { role: "status" });
const undoButton = h("button.button", { onclick: () => undo(), hidden: true }, "Undo");
export const savingBar = h("aside.saving", { "aria-label": "Saving", hidden: true }, message, undoButton);
export const unsavedCount = () => unsaved.length;

function say(state, ...words) {
  savingBar.hidden = false;
  savingBar.dataset.state = state;
  undoButton.hidden = !undoable.length;
  fill(message, words);
}

function acknowledge(entry, { notes = [], problem }) {
  if (problem) {
    if (undoable.includes(entry)) undoable.splice(undoable.indexOf(entry), 1);
    entry.refused?.(problem);
    say("refused", h("b", `Not saved: ${entry.words}. `), withCode(problem));
  } else if (unsaved.length) say("saving", `Saving ${counted(unsaved.length, "change")}…`);
  else say("saved", h("b", "Saved: "), `${entry.words}. `, notes.map((note) => withCode(`Note: ${note}. `)));
  dispatchEvent(new Event("saved"));
}

async function drain() {
  while (unsaved.length) {
    const [entry] = unsaved;
    const reply = await entry.run.send("edit", entry.edit);
    if (reply.down) {
      say("down", h("b", `${counted(unsaved.length, "change")} not saved yet. `), withCode("Start `cusp view` again, and keep this page open."));
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    } else acknowledge(unsaved.shift(), reply);
  }
}

function enqueue(entry) {
  if (unsaved.push(entry) === 1) drain();
  if (savingBar.dataset.state !== "down") say("saving", `Saving ${counted(unsaved.length, "change")}…`);
}

// `hooks` may have `refused(problem)` and `undone()`.
export function save(run, edit, words, hooks = {}) {
  const entry = { run, edit: { ...edit, key: crypto.randomUUID() }, words, ...hooks };
  undoable.push(entry);
  enqueue(entry);
}

export function undo() {
  const entry = undoable.pop();
  if (!entry) return false;
  enqueue({ run: entry.run, edit: { ...entry.edit, action: "undo" }, words: `took back “${entry.words}”` });
  entry.undone?.();
  return true;
}

addEventListener("beforeunload", (event) => unsaved.length && event.preventDefault());
