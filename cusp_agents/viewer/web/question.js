// The view of one question, from one run or from two.
import { claimsCard, markedReply } from "./claims.js";
import { SERVED, load, pairOf, pictureUrl } from "./data.js";
import { roundDetails } from "./details.js";
import { fill, h } from "./dom.js";
import { goldEditor } from "./editors.js";
import { fieldsCard } from "./fields.js";
import { gallery } from "./gallery.js";
import { directCard, field, roundCard, skippedCard } from "./round.js";
import { CLOSED, go } from "./route.js";
import { pageAt, stepLink } from "./table.js";
import { fixed, grade, percent, problem, tally } from "./words.js";

function asked(run, page, alone, pictures) {
  const { question } = page.trace;
  const answer = teamAnswer(page);
  const options = page.options.map((text, index) => {
    const [gold, given] = [index === question.answer, alone && index === answer?.choice];
    const chance = alone && answer?.probabilities?.[index] != null && h("small", percent(answer.probabilities[index]));
    return h("li", { class: gold ? "gold" : given ? "given" : "" }, text, chance, gold && h("span.chip.agree", "expected"), given && h("span.chip", page.held_back ? "proposed" : "answered"));
  });
  return h(
    "section.card.asked",
    pictures.node,
    h(
      "div",
      h("h1", { tabindex: -1, "data-key": "title" }, question.text || question.id),
      h("ul.options", options),
      question.hint && field("Hint", h("span.hint", { tabindex: 0 }, question.hint)),
      !options.length && !page.claims.length && page.expected != null && field("Expected", page.expected),
      alone && result(page),
      alone && SERVED && field("Set the gold", goldEditor(run, page)),
    ),
  );
}

function healthText(health) {
  const parts = [
    [health.members, health.planned_members, "opinions counted"],
    [health.samples, health.planned_samples, "valid samples"],
    [health.verdicts - health.failed_verdicts, health.verdicts, "verdicts given"],
    [health.branches - health.failed_branches, health.branches, "branches answered"],
  ];
  return parts.filter(([, all]) => all).map(([good, all, what]) => `${what}: ${good} of ${all}`).join(" · ");
}

const teamAnswer = ({ trace }) => trace.decision?.proposed ?? trace.answer;

function answerLabel(page) {
  if (!page.held_back) return "Answer";
  return page.fields.length + page.claims.length && page.released ? "Proposed" : "Held back";
}

function result(page) {
  const { trace } = page;
  const graded = h("span", h("b", page.answer), " ", grade(page, true), page.turn && trace.rounds.length > 1 && h("span.muted", ` · ${page.turn.text}`));
  const whatIf = ([change, answer], index) => h("span", h("span.muted", `${change}: `), answer, " ", grade(trace.counterfactuals[index].answer, true));
  return [
    trace.caption && field("Caption", trace.caption),
    field(answerLabel(page), page.claims.length ? markedReply(teamAnswer(page).text, page.claims) : graded),
    page.cause && field("Cause", h("span.cause", page.cause)),
    page.what_ifs.length > 0 && field("What if", page.what_ifs.map(whatIf)),
    page.doubt && field("Doubt", page.doubt),
    page.signals.map((line) => field(...line)),
    trace.rounds.length > 0 && field("Health", healthText(trace.health)),
    page.faults && field("Degraded", h("span.wrong", page.faults)),
    page.decision && field("Gate", page.decision),
    page.released && field("Given out", page.released),
    trace.seconds > 0 && field("Time", `${fixed(trace.seconds)} s`),
    trace.error && problem(trace.error),
  ];
}

function chosenRound(page, at) {
  const wanted = Number.parseInt(at.round);
  const last = page.trace.rounds.length - 1;
  return Math.min(Math.max(Number.isNaN(wanted) ? (page.turn?.round ?? 0) : wanted, 0), last);
}

async function rounds(run, page, at, editable) {
  const [digest] = page.trace.question.images;
  const picture = digest && !page.missing_images.includes(digest) && pictureUrl(run.index, digest);
  const view = { run: run.index, round: chosenRound(page, at), open: at.open === String(run.index), picture };
  const cards = page.trace.rounds.map((_, index) => roundCard(page, index, view));
  const row = [...cards];
  for (const skipped of page.skipped.toReversed()) row.splice(skipped.before, 0, skippedCard(skipped));
  const members = Math.max(0, ...page.trace.rounds.map((round) => round.opinions.length));
  const details = view.open && cards.length > 0 && (await roundDetails(run, page, view.round));
  return [claimsCard(page, at.id, editable), fieldsCard(page, at.id, editable), h("div.rounds-row", { style: { "--members": members } }, row), details, directCard(page)];
}

// The page of the same question in each run. In the second it may have another id, or be missing.
async function pagesOf(runs, id) {
  const item = runs[0].row(id)?.item ?? id;
  const first = load(runs[0].index, "question", { id: item });
  if (runs.length === 1) return [await first];
  const { pairs = [], problem: refusal } = await pairOf(runs);
  const twin = pairs.find(([ours]) => ours === item)?.[1];
  const lacking = { problem: refusal ?? `${runs[1].about.name} has no question with this content and gold.` };
  return [await first, twin == null ? lacking : await load(runs[1].index, "question", { id: twin })];
}

// `listed` gives the rows to step through, which grow with a live run.
export async function questionView(runs, listed, at) {
  const pages = await pagesOf(runs, at.id);
  const bar = h("nav.stepper", { "aria-label": "Questions" });
  let moves = {};
  const refresh = async () => {
    const list = await listed();
    const exact = list.findIndex((row) => row.id === at.id);
    const place = exact >= 0 ? exact : list.findIndex((row) => row.item === at.id);
    const neighbour = (step) => place >= 0 && list[place + step] && { ...CLOSED, id: list[place + step].id };
    moves = { ArrowUp: neighbour(-1), ArrowDown: neighbour(1), Escape: { ...CLOSED, page: place >= 0 && !at.view ? pageAt(place) : at.page } };
    fill(
      bar,
      stepLink(moves.Escape, at.view === "subagents" ? "‹ Subagents" : "‹ All questions"),
      h("b", at.id),
      h("span.muted", place >= 0 && `${tally(place + 1)} of ${tally(list.length)}`),
      h("small.keys", "↑ ↓ questions · ← → rounds · Esc back"),
      stepLink(moves.ArrowUp, "↑ Previous"),
      stepLink(moves.ArrowDown, "↓ Next"),
    );
  };
  await refresh();
  const first = pages.findIndex((page) => !page.problem);
  const parts = await Promise.all(
    pages.map(async (page, index) => {
      if (page.problem) return h("div", problem(page.problem));
      const cards = await rounds(runs[index], page, at, SERVED && runs.length === 1 && runs[0]);
      return runs.length === 1 ? cards : h("div.side", h("section.card", h("h2", `${"AB"[index]}: ${runs[index].about.name}`), result(page)), cards);
    }),
  );
  const pictures = first >= 0 && gallery(runs[first], pages[first].trace.question.images, pages[first].missing_images);
  const onKey = (key) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (moves[key]) go(moves[key]);
    else if (step && first >= 0) go({ round: chosenRound(pages[first], { round: chosenRound(pages[first], at) + step }) });
    return Boolean(moves[key] || step || (pictures && pictures.onKey(key)));
  };
  const head = first >= 0 && asked(runs[first], pages[first], runs.length === 1, pictures);
  return { node: [bar, head, runs.length === 1 ? parts : h("div.sides", parts)], onKey, refresh };
}
