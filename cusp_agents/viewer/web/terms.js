// What each term means. A "?" beside a label opens the list at that term.
import { h } from "./dom.js";

// Each as [term, meaning, the labels that it explains].
const TERMS = [
  ["Gold", "The right answer to a question. A question that has one is labelled."],
  ["Accuracy", "The share of the labelled questions that the team answered rightly. A failure is not right.", /^Accuracy(?! against)/],
  ["Unsettled", "Rules cannot tell whether the answer means the same as the gold. It counts as not right until you settle it."],
  ["Member, subagent", "One model of the team. Its opinion is how its answers are spread."],
  ["Best member", "The member that is most accurate alone. It is picked on other questions than it is measured on.", /best (single )?member/],
  ["Draw", "One reply of a model."],
  ["Class", "The draws that mean the same. With options, each option is a class."],
  ["Pool", "The members' opinions, averaged. Its largest class is the winner.", /^In the pool/],
  ["Signal", "A score of how unsure the team is. Higher is less sure."],
  ["Doubt", "The probability that the team leaves to other answers than its own. 0 is sure. Carried doubt adds that of the evidence."],
  ["U", "Collective uncertainty: how spread out the pool is, from 0 to 1.", /^U against/],
  ["D", "Conflict: how much of that spread comes from members that disagree, and not from each being unsure."],
  ["J, K", "The number of classes, and of members that were counted."],
  ["Vote entropy, mean and max SE", "Baselines: the spread of the members' top answers, and the mean or highest spread within a member."],
  ["AUROC", "The chance that a wrong answer has a higher signal than a right one. 0.5 is a coin, and 1 is perfect.", /^AUROC|^Finding wrong/],
  ["AUARC", "The mean accuracy as more and more answers are rejected, the least sure first.", /^Accuracy against/],
  ["[0.61, 0.74]", "A 95% interval: how far the figure may move on other questions like these."],
  ["Risk", "The share of wrong answers among those that are let through."],
  ["Coverage, answered at 10% risk", "The share of the questions that are let through. Unless it is certified it is a hindsight figure, and new questions will do worse.", /^Answered at|^Price against/],
  ["Gate", "A threshold on a signal. It lets surer answers through and holds the others back.", /^The gate/],
  ["Certificate", "A test on your labels which shows, with 90% confidence, that a gate stays within its risk.", /certificate/],
  ["Degraded", "Members, draws or verdicts are missing, so a low score is no sign of confidence.", /^Health/],
  ["Dissent", "A member's top class is not the team's."],
  ["Handed on", "The evidence of a round that later rounds, or the orchestrator, are told."],
  ["Probe", "The answer that the orchestrator would give after this round."],
  ["Branch", "The answer that it would give, had another class been handed on."],
  ["What if", "A counterfactual: the team's answer when one thing is changed."],
  ["Claim", "One thing that a reply says. Its doubt is the chance that it is not true.", /^Claims/],
];

const entries = new Map(TERMS.map(([name, meaning]) => [name, h("div", { tabindex: -1 }, h("dt", name), h("dd", meaning))]));
const closer = h("button.button", { popovertarget: "terms", popovertargetaction: "hide" }, "Close");
export const glossary = h("aside.glossary", { id: "terms", popover: "auto", "aria-label": "Terms" }, h("header", h("h2", "Terms"), closer), h("dl", [...entries.values()]));

export function explanation(label) {
  const [name] = TERMS.find(([, , labels]) => labels?.test(label)) ?? [];
  const open = () => (glossary.showPopover(), entries.get(name).focus());
  return name && h("button.help", { onclick: open, "aria-label": `Explain: ${name}`, "data-key": `explain ${label}` });
}

export function card(title, hint, ...children) {
  return h("section.card", h("h2", title, explanation(title), hint && h("small", hint)), children);
}
