"""The captioner's description, and the orchestrator's instructions and answers."""

from cusp_agents.plans import RoundPlan
from cusp_agents.protocol.eliciting import evidence_in
from cusp_agents.protocol.speaking import ATTEMPTS, Speaker, why
from cusp_agents.records import Answer, Question, Sample, Trace
from cusp_agents.replies.instructions import is_request, read_instruction
from cusp_agents.replies.refusals import is_refusal
from cusp_agents.scenario.prompts import Prompt
from cusp_agents.support.text import one_line

_REDRAW_TEMPERATURE = 0.7  # at the usual 0.1, another draw would say the same


async def describe_scene(speaker: Speaker) -> Sample:
    """The caption, from a model that knows nothing of the question."""
    draw = await speaker.reply(speaker.prompts.render("caption"))
    if draw.status == "refused" or is_refusal(draw.text):
        return Sample(status="refused", text=draw.text, error="it declined, or saw no image")
    if draw.status in ("ok", "cut_off"):  # the start of a description is a description
        return Sample(text=draw.text, claim=one_line(draw.text))
    return Sample(status=draw.status, text=draw.text, error=why(draw))


def briefed(speaker: Speaker, template: str, trace: Trace, **values: object) -> Prompt:
    """A template filled with all that the orchestrator knows. Probes and scores are not in it."""
    question = trace.question
    known = {"question": question.text, "hint": question.hint, "choices": question.choices}
    so_far = {"caption": trace.caption, "rounds": evidence_in(trace), "multiple_choice": False}
    return speaker.prompts.render(template, **{**known, **so_far, **values})


async def write_instruction(speaker: Speaker, trace: Trace, plan: RoundPlan) -> Sample:
    """The next instruction. One that is unusable, asks nothing or was sent before is redrawn."""
    choosing = bool(plan.options(trace.question.choices))
    # With the options beside it, no instruction is a repeat.
    sent = {round_.instruction.casefold() for round_ in trace.rounds if not choosing}
    usable = None
    for number in range(ATTEMPTS):
        prompt = briefed(speaker, "instruction", trace, multiple_choice=choosing, again=number > 0)
        heat = max(speaker.temperature, _REDRAW_TEMPERATURE) if number else speaker.temperature
        (draw,) = await speaker.backend.draw(speaker.request(prompt, [(number, heat)]))
        # A forced start can be a whole sentence, to which the model rightly adds nothing.
        whole = draw.status == "ok" or (draw.status == "empty" and draw.text == prompt.reply_start)
        readable = whole or (draw.status == "cut_off" and speaker.run_on)
        text = read_instruction(draw, one_sentence=prompt.one_sentence) if readable else None
        if not text or is_refusal(text):
            continue
        asks = not prompt.fields or is_request(text)
        usable = text if asks else usable or text
        if asks and text.casefold() not in sent:
            break
    if usable is None:
        return Sample(
            status="unreadable" if whole else draw.status, text=draw.text, error=why(draw)
        )
    return Sample(text=draw.text, claim=usable)


async def conclude(speaker: Speaker, trace: Trace, *, exact: bool, rotate: bool = False) -> Answer:
    """The orchestrator's answer from `trace`. With `exact`, it is the likeliest option letter."""
    choices = trace.question.choices
    if not (exact and choices):
        return await speaker.answer(briefed(speaker, "answer", trace), choices, trace.question.text)
    answer, _ = await speaker.weigh(
        lambda order: briefed(speaker, "answer", trace, choices=order, exact=True),
        choices,
        rotate=rotate,
    )
    return answer


async def answer_directly(speaker: Speaker, question: Question) -> Answer:
    """The answer of one model that is shown the question and its images."""
    values = {"question": question.text, "hint": question.hint, "choices": question.choices}
    return await speaker.answer(
        speaker.prompts.render("static", **values), question.choices, question.text
    )
