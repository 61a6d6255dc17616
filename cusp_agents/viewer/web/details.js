// All that lies behind one round: raw draws, verdicts, prompts, time and tokens.
import { load } from "./data.js";
import { grid, h } from "./dom.js";
import { card } from "./terms.js";
import { counted, fixed, percent, problem } from "./words.js";

function drawRow(sample, label, names) {
  const place = sample.status === "ok" ? (names[sample.class_index] ?? "") : h("span.wrong", `${sample.status.replace("_", " ")}${sample.error ? `: ${sample.error}` : ""}`);
  return [label, h("span.raw", sample.text), place];
}

function drawLists(round, names) {
  return round.opinions.map((opinion) => {
    const rows = opinion.samples.map((sample, index) => drawRow(sample, index + 1, names));
    if (opinion.main) rows.unshift(drawRow(opinion.main, "main", names));
    const exact = opinion.distribution && h("p.muted", "It gave its probabilities of the options, so nothing was drawn. Each call is below.");
    const time = opinion.seconds != null && h("small", `${fixed(opinion.seconds)} s`);
    return h("div", h("h3", opinion.agent, time), opinion.error && problem(opinion.error), rows.length ? grid(["Draw", "Reply", "Class"], rows) : exact);
  });
}

function verdictText(verdict) {
  if (!verdict) return "–";
  if (verdict.entails == null) return h("span.wrong", `failed: ${verdict.error ?? ""}`);
  return `${verdict.entails ? "yes" : "no"}${verdict.score == null ? "" : ` (${fixed(verdict.score)})`}`;
}

function joins(round, events) {
  const judgings = events.filter((event) => event.type === "judging" && !event.grouping);
  const own = (event) => event.slot.round === round.index;
  const verdicts = new Map(); // a pair may have been judged in an earlier round
  for (const event of [...judgings.filter((each) => !own(each)), ...judgings.filter(own)]) {
    for (const verdict of event.verdicts) verdicts.set(JSON.stringify([verdict.premise, verdict.hypothesis]), verdict);
  }
  const said = (a, b) => verdictText(verdicts.get(JSON.stringify([a, b])));
  const joined = round.opinions.flatMap((o) => o.samples).filter((s) => s.joined_by != null && s.joined_by !== s.claim);
  const rows = [...new Map(joined.map((s) => [s.claim, s])).values()].map((s) => [s.claim, s.joined_by, said(s.claim, s.joined_by), said(s.joined_by, s.claim)]);
  const asked = judgings.filter(own).flatMap((event) => event.verdicts);
  rows.push(...asked.filter((v) => v.entails == null).map((v) => [v.premise, v.hypothesis, verdictText(v), "–"]));
  if (!judgings.length || !(asked.length || rows.length)) return null;
  const table = rows.length ? grid(["Statement", "Joined by", "Entails it", "Is entailed"], rows) : h("p.empty", "Only equal statements were joined.");
  return card("Verdicts that joined a class", `${counted(asked.length, "verdict")} in all, by ${judgings.at(-1).judge}`, table);
}

function groupings(round, events) {
  const own = events.filter((event) => event.grouping && event.slot.round === round.index);
  if (!own.length) return null;
  const rows = own.flatMap(({ grouping }) => grouping.error ? [[`Nothing was joined: ${grouping.error}`]] : grouping.groups.map((group) => [group.join("  =  ")]));
  return card("The judge's groups", `by ${own.at(-1).judge}`, grid(["Answers of one meaning"], rows));
}

function promptList(round, events, roles) {
  const calls = new Map();
  for (const event of events) {
    const ours = event.slot.round === round.index || (event.slot.round == null && event.slot.role !== "judge" && round.index === 0);
    if (event.type === "call" && ours) calls.set(event.key, { ...event, draws: { ...calls.get(event.key)?.draws, ...event.draws } });
  }
  return [...calls.values()].map((call) => {
    const draws = Object.values(call.draws);
    const total = (name) => draws.reduce((sum, draw) => sum + draw[name], 0);
    const spent = `${call.model} · ${counted(draws.length, "draw")} · ${total("input_tokens")} tokens in, ${total("output_tokens")} out · ${fixed(total("seconds"))} s`;
    const reply = draws.map((draw) => draw.error ?? draw.text).filter(Boolean).join("\n");
    const chances = draws.filter((draw) => draw.probabilities).map(({ probabilities }) => Object.entries(probabilities).map(([label, share]) => `${label} ${percent(share)}`).join("  "));
    const parts = { System: call.system, [call.images.length ? `Prompt, after ${counted(call.images.length, "image")}` : "Prompt"]: call.prompt, "The reply's start": call.reply_start, [draws.length > 1 ? "Replies" : "Reply"]: reply, Probabilities: chances.join("\n") };
    const blocks = Object.entries(parts).filter(([, text]) => text).map(([label, text]) => [h("span.label", label), h("pre", { tabindex: 0 }, text)]);
    return h("div.call", h("h3", roles[call.key] ?? `${call.slot.role} ${call.slot.agent}`, h("small", spent)), blocks);
  });
}

export async function roundDetails(run, page, index) {
  const round = page.trace.rounds[index];
  const { events = [], problems = [], roles = {}, problem: failure } = await load(run.index, "events", { id: page.trace.question.id });
  const prompts = promptList(round, events, roles);
  return h(
    "div.details.prose",
    [failure, ...problems].filter(Boolean).map(problem),
    card(`Draws of R${round.index}`, null, h("div.columns", drawLists(round, page.rounds[index].names))),
    joins(round, events), groupings(round, events),
    prompts.length > 0 && card("Each call", null, h("div.columns", prompts)),
  );
}
