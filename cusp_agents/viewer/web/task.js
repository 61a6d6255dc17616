// One task of a queue: the picture beside the question, and the keys that answer it.
import { h } from "./dom.js";
import { textForm } from "./editors.js";
import { gallery } from "./gallery.js";
import { field } from "./round.js";
import { percent } from "./words.js";

// A choice is {keys, label, remark, edit, words}. Its first key is the one that is shown.
function optionChoices(task) {
  const hasNumbers = task.options.some((label) => /^\S+ \d/.test(label)); // "3" must not pick the third
  return task.options.map((label, answer) => {
    const pooled = task.candidates.find(({ value }) => label.slice(label.indexOf(" ") + 1) === value);
    const keys = [answer < 26 && String.fromCharCode(97 + answer), answer < 9 && !hasNumbers && String(answer + 1)].filter(Boolean);
    return { keys, label: label.replace(/^\([A-Z]\) /, ""), remark: pooled && support(pooled), edit: { action: "gold", answer }, words: `is ${label}` };
  });
}

const support = ({ share, members }) => `${percent(share)}${members.length ? `: ${members.join(", ")}` : ""}`;

// They have no keys, as a reader who types a value must not pick a candidate by accident.
function candidateChoices(task, action) {
  const candidates = task.candidates.length || task.answer == null ? task.candidates : [{ value: task.answer }];
  return candidates.map((candidate) => {
    const answer = task.structured && candidate.value === task.answer ? null : candidate.value;
    const label = task.structured && !task.field ? "All of it is right" : candidate.value;
    return { keys: [], label, remark: candidate.share != null && support(candidate), edit: { action, answer }, words: `is “${label}”` };
  });
}

function verdictChoices(action, labels) {
  return labels.map((label, index) => ({ keys: ["yn"[index], String(index + 1)], label, edit: { action, right: !index }, words: `is ${label.toLowerCase()}` }));
}

function choicesOf(task, queue, action) {
  if (queue === "settle") return verdictChoices("grade", ["Right", "Wrong"]);
  if (task.claim) return verdictChoices("claim", ["True", "False"]);
  if (task.options.length) return optionChoices(task);
  return queue === "review" ? candidateChoices(task, action) : [];
}

function objectForm(task, answered) {
  const inputs = task.blanks.map((name) => h("input", { name, autocomplete: "off" }));
  const onsubmit = (event) => {
    event.preventDefault();
    const given = inputs.filter((input) => input.value.trim()).map((input) => [input.name, input.value.trim()]);
    answered(given.length > 0 && { action: "gold", fields: Object.fromEntries(given) }, "is labelled");
  };
  const hint = h("p.note", "A blank field stays unlabelled. Write null where there is nothing, and a list as JSON.");
  return h("form.object", { onsubmit }, inputs.map((input) => h("label", input.name, input)), hint, h("button.button", "Save"));
}

// `answered(edit, words)` gets no edit where the task is skipped.
export function taskView(run, task, queue, answered) {
  const action = queue === "review" && task.structured ? "review" : "gold";
  const [pictures, choices] = [gallery(run, task.images), choicesOf(task, queue, action)];
  const buttons = choices.map(({ keys, label, remark, edit, words }) => h("button.choice", { onclick: () => answered(edit, words) }, keys[0] && h("kbd", keys[0].toUpperCase()), h("span", label), remark && h("small", remark)));
  const typed = (answer) => answered(answer && { action, answer }, `is “${answer}”`);
  const takesText = queue !== "settle" && !task.options.length && !task.claim;
  const form = takesText && (task.blanks.length ? objectForm(task, answered) : textForm(choices.length ? "Type the answer, or pick one with ↓" : "The right answer", typed, { value: task.contents }));
  const title = h("h1", { tabindex: -1 }, task.text || task.id);
  const remark = h("div.slot");
  const step = (event) => {
    const stops = [...(form ? form.querySelectorAll("input") : []), ...buttons];
    const stride = event.target.matches("pre, .hint") ? 0 : { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (stride) stops[stops.indexOf(event.target) + stride]?.focus();
    if (stride || (event.key === "Enter" && event.repeat)) event.preventDefault();
  };
  const node = h(
    "section.card.task",
    { "data-id": task.id, onkeydown: step },
    pictures.node,
    h(
      "div",
      h("p.muted", task.id, task.waiting && h("span.chip.unsure", "a paused thread waits for it")),
      title,
      task.hint && field("Hint", h("span.hint", { tabindex: 0 }, task.hint)),
      task.claim ? field("Claim", h("b", task.claim)) : task.field && field("Field", h("b", task.field)),
      queue === "settle" && [field("Gold", task.expected), field("The team said", h("b", task.answer))],
      task.contents && field("Proposed", h("pre", { tabindex: 0 }, JSON.stringify(JSON.parse(task.contents), null, 2))),
      task.reason && field("Held back", task.reason),
      form,
      h("div.choices", buttons),
      remark,
    ),
  );
  const onKey = (key) => {
    const choice = choices.find(({ keys }) => keys.includes(key.toLowerCase()));
    if (choice) answered(choice.edit, choice.words);
    return Boolean(choice) || pictures.onKey(key);
  };
  return { node, remark, onKey, focus: () => (form ? form.querySelector("input") : title).focus({ preventScroll: true }) };
}
