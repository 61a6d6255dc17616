// The controls that set a gold or settle a grade on a question's own page.
import { h } from "./dom.js";
import { save } from "./saving.js";

// A box whose text Enter submits.
export function textForm(label, submitted, { value } = {}) {
  const input = h("input", { value, "aria-label": label, placeholder: label, autocomplete: "off", "data-key": label });
  const onsubmit = (event) => (event.preventDefault(), submitted(input.value.trim()));
  return h("form.entry", { onsubmit }, input, h("button.button", { "data-key": `save ${label}` }, "Save"));
}

function editing(run, page, field) {
  const { id } = page.trace.question;
  const name = field ? `${field} of ${id}` : id;
  const send = (edit, words) => save(run, { id, field, ...edit }, `${name} ${words}`);
  const button = (label, edit, words, pressed) => {
    const settings = { onclick: () => send(edit, words), "aria-pressed": pressed != null && String(pressed), "data-key": `${label} ${field}` };
    return h("button.button", settings, label);
  };
  const form = (value) => {
    const submitted = (answer) => answer && (send({ action: "gold", answer }, `is “${answer}”`), node.reset());
    const node = textForm(field ? `Gold of ${field}` : "The right answer", submitted, { value });
    return node;
  };
  const settle = [true, false].map((right) => button(right ? "It is right" : "It is wrong", { action: "grade", right }, `is ${right ? "right" : "wrong"}`));
  return { button, form, settle };
}

export function goldEditor(run, page) {
  const { button, form, settle } = editing(run, page, "");
  const [gold, hasParts] = [page.trace.question.answer, page.fields.length + page.claims.length > 0];
  const options = page.options.map((text, answer) => button(text, { action: "gold", answer }, `is ${text}`, answer === gold));
  const byPerson = (page.trace.decision?.proposed ?? page.trace.answer)?.graded_by === "person";
  return h(
    "div.editor",
    options.length ? options : !hasParts && form(page.expected),
    !hasParts && (page.unsettled || byPerson) && settle,
    hasParts && h("span.muted", `Each ${page.claims.length ? "claim" : "field"} has its own, below.`),
    gold != null && button("Remove the gold", { action: "withdraw" }, "has no gold"),
  );
}

export function fieldEditor(run, page, name, score) {
  const { button, form, settle } = editing(run, page, name);
  const confirm = score.answer != null && !score.correct && button("As the team says", { action: "gold" }, `is “${score.answer}”`);
  return h("div.editor", form(), score.unsettled ? settle : confirm);
}

export function claimEditor(run, page, name, { correct }) {
  const { button } = editing(run, page, name);
  return h("div.editor", [true, false].map((right) => button(right ? "True" : "False", { action: "claim", right }, `is ${right}`, correct === right)));
}
