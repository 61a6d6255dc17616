// How near the labels are to a certificate, and the making of the gate.
import { fill, h } from "./dom.js";
import { unsavedCount } from "./saving.js";
import { card } from "./terms.js";
import { counted, percent, problem, tally, withCode } from "./words.js";

const inPercent = (share) => `${Number((100 * share).toFixed(4))}%`;

// Picking is written to the run, so it waits for the reader: a link alone must not start it.
export function startForm(started) {
  const risk = h("input", { type: "number", value: 10, min: 0.1, max: 99, step: "any", required: true, "data-first": true });
  const onsubmit = (event) => (event.preventDefault(), started(risk.value / 100));
  return h(
    "section.card.start",
    h("h1", "Label for a certificate"),
    h("p", "You get the questions whose labels do most to certify a gate. The team's answers stay hidden, so that they cannot sway you. Stop whenever it is enough."),
    h("form.entry", { onsubmit }, h("label", "At most ", risk, " % of the accepted answers may be wrong"), h("button.button.primary", "Start")),
  );
}

function outcome({ found, file, problem: refusal }) {
  if (refusal) return problem(withCode(refusal));
  if (!file) return problem(`These labels certify no gate. ${found.more_needed ? `It needs about ${tally(found.more_needed)} more.` : "More are unlikely to help."}`);
  const { count, total } = found.coverage;
  return h(
    "p.certified",
    { role: "status" },
    h("b", "The gate is certified. "),
    `It accepts ${tally(count)} of ${counted(total, found.parts?.noun ?? "question")}. A scenario uses it with `,
    h("code", `[gate] file = ${JSON.stringify(file)}`),
  );
}

export function certificateCard(run, restart) {
  const [words, bar, result] = [h("p.nearness"), h("progress", { "aria-label": "Labels towards the next step" }), h("div.slot")];
  const button = h("button.button.primary", { onclick: certify, hidden: true }, "Make the gate");
  let risk = null;

  async function certify() {
    if (unsavedCount()) return fill(result, problem("Some labels are not saved yet. Try again when they are."));
    fill(result, h("p.muted", "Certifying…"));
    fill(result, outcome(await run.send("certify", { risk })));
  }

  function show({ labels, coverage, next_coverage: next, more_needed: more, risk: asked, random }) {
    risk = asked;
    if (random) {
      [bar.hidden, button.hidden] = [true, !labels];
      return fill(words, h("b", `${counted(labels, "answer")} labelled.`), " Fields and claims are tested on a random sample. Each try makes the next harder, so label all that you can first.");
    }
    const standing = coverage ? `${percent(coverage)} of the questions are certified` : "nothing is certified yet";
    const ahead = next == null ? "At this rate of errors, more labels are unlikely to certify more." : `About ${tally(more)} more may certify ${percent(next)}.`;
    fill(words, `With ${counted(labels, "label")}, `, h("b", standing), ` at a risk of ${inPercent(risk)}. ${ahead}`);
    Object.assign(bar, { max: labels + (more ?? 0) || 1, value: labels, hidden: next == null });
    button.hidden = !coverage;
  }

  return { node: card("The certificate", null, h("div.certificate", words, h("button.button", { onclick: restart }, "Change the risk"), button), bar, result), show };
}
