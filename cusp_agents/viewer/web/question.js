// The view of one question, from one run or from two.
import { load, pictureUrl } from "./data.js";
import { roundDetails } from "./details.js";
import { h } from "./dom.js";
import { fieldsCard } from "./fields.js";
import { field, roundCard } from "./round.js";
import { CLOSED, go, href } from "./route.js";
import { fixed, grade, problem } from "./words.js";

function pictures(run, page) {
  return page.trace.question.images.map((digest) => {
    const src = !page.missing_images.includes(digest) && pictureUrl(run.index, digest);
    const enlarge = (event) => event.target.closest(".asked").classList.toggle("large");
    return src ? h("img", { src, alt: "The question's picture", onclick: enlarge }) : problem("The picture is missing or damaged.");
  });
}

function asked(run, page, alone) {
  const { question, answer } = page.trace;
  const options = page.options.map((text, index) => {
    const [gold, given] = [index === question.answer, alone && index === answer?.choice];
    const chance = alone && answer?.probabilities?.[index] != null && h("small", `${Math.round(100 * answer.probabilities[index])}%`);
    return h("li", { class: gold ? "gold" : given ? "given" : "" }, text, chance, gold && h("span.chip.agree", "expected"), given && h("span.chip", "answered"));
  });
  return h(
    "section.card.asked",
    question.images.length > 0 && h("div.pictures", pictures(run, page)),
    h(
      "div",
      h("h1", question.text || question.id),
      h("ul.options", options),
      question.hint && field("Hint", h("span.hint", question.hint)),
      !options.length && page.expected != null && field("Expected", page.expected),
      alone && result(page),
    ),
  );
}

function result(page) {
  const { trace } = page;
  return [
    trace.caption && field("Caption", trace.caption),
    field("Answer", h("span", h("b", page.answer), " ", grade(page.correct, true), page.turn && h("span.muted", ` · ${page.turn.text}`))),
    page.doubt && field("Doubt", page.doubt),
    page.signals.map((line) => field(...line)),
    page.faults && field("Degraded", h("span.wrong", page.faults)),
    page.decision && field("Gate", page.decision),
    trace.seconds > 0 && field("Time", `${fixed(trace.seconds)} s`),
    trace.error && problem(trace.error),
  ];
}

function chosenRound(page, at) {
  const wanted = Number.parseInt(at.round);
  const last = page.trace.rounds.length - 1;
  return Math.min(Math.max(Number.isNaN(wanted) ? (page.turn?.round ?? 0) : wanted, 0), last);
}

async function rounds(run, page, at) {
  const [digest] = page.trace.question.images;
  const picture = digest && !page.missing_images.includes(digest) && pictureUrl(run.index, digest);
  const view = { run: run.index, round: chosenRound(page, at), open: at.open === String(run.index), picture };
  const cards = page.trace.rounds.map((_, index) => roundCard(page, index, view));
  return [fieldsCard(page), h("div.rounds-row", cards), view.open && cards.length > 0 && (await roundDetails(run, page, view.round))];
}

export async function questionView(runs, list, at) {
  const pages = await Promise.all(runs.map((run) => load(run.index, "question", { id: at.id })));
  const place = list.findIndex((row) => row.id === at.id);
  const neighbour = (step) => place >= 0 && list[place + step] && { ...CLOSED, id: list[place + step].id };
  const link = (step, label) => h("a.button", neighbour(step) ? { href: href(neighbour(step)) } : { "aria-disabled": "true" }, label);
  const bar = h(
    "nav.stepper",
    h("a.button", { href: href(CLOSED) }, "‹ All questions"),
    h("b", at.id),
    h("span.muted", place >= 0 && `${place + 1} of ${list.length}`),
    h("small.keys", "↑ ↓ questions · ← → rounds · Esc back"),
    link(-1, "↑ Previous"),
    link(1, "↓ Next"),
  );
  const first = pages.findIndex((page) => !page.problem);
  const parts = await Promise.all(
    pages.map(async (page, index) => {
      if (page.problem) return problem(page.problem);
      const cards = await rounds(runs[index], page, at);
      return runs.length === 1 ? cards : h("div.side", h("section.card", h("h2", `${"AB"[index]}: ${runs[index].name}`), result(page)), cards);
    }),
  );
  const onKey = (key) => {
    const change = { ArrowUp: neighbour(-1), ArrowDown: neighbour(1), Escape: CLOSED }[key];
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (change) go(change);
    else if (step && first >= 0) go({ round: chosenRound(pages[first], { round: chosenRound(pages[first], at) + step }) });
    return Boolean(change || step);
  };
  const head = first >= 0 && asked(runs[first], pages[first], runs.length === 1);
  return { node: [bar, head, runs.length === 1 ? parts : h("div.sides", parts)], onKey };
}
