"""Drawing one subagent's opinion in one round."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cusp_agents.consensus.aggregation import likeliest
from cusp_agents.errors import Queued
from cusp_agents.plans import Opinions, RoundPlan
from cusp_agents.protocol.client import RoleClient
from cusp_agents.protocol.objects import ObjectDraws
from cusp_agents.records import Answer, Opinion, Round, Sample, Trace
from cusp_agents.replies.evidence import EVIDENCE_SCHEMA, Form, read_evidence
from cusp_agents.scenario import SubagentSpec
from cusp_agents.scenario.prompts import Prompt, Prompts

_BLIND_FLOOR = 0.01  # so that an option that nobody believes in cannot win by division


@dataclass(frozen=True)
class Task:
    """All that a subagent is told in a round, beside the picture.

    Attributes:
        text: The question, or an instruction.
        context: The question's hint, and whatever the plan lets the subagent see.
        schema: Of the objects that it replies with, if the answer is structured.
    """

    plan: RoundPlan
    text: str
    choices: list[str]
    context: str = ""
    schema: str | None = None

    @classmethod
    def of(cls, plan: RoundPlan, trace: Trace, instruction: str, prompts: Prompts) -> "Task":
        """Make the task of the round after `trace`. An instruction comes without the hint."""
        question, direct = trace.question, plan.asks == "question"
        last = trace.rounds[-1] if trace.rounds and "classes" in plan.sees else None
        classes = zip(last.classes, last.pool, strict=False) if last else ()
        seen = prompts.render(
            "seen",
            caption=trace.caption if "caption" in plan.sees else None,
            rounds=evidence_in(trace) if "evidence" in plan.sees else [],
            classes=[{"text": text, "share": share} for text, share in classes if share],
        )
        is_about_answer = direct or (plan.asks == "claims" and plan.examines != "handed_back")
        hint = question.hint if is_about_answer else ""
        context = "\n".join(filter(None, [hint, seen.text]))
        text = question.text if direct else instruction
        if plan.asks == "evidence":
            text = prompts.render("clue", question=question.text).text
        schema = trace.plan.schema_of(plan) if trace.plan else None
        return cls(plan, text, [] if schema else plan.options(question.choices), context, schema)

    @property
    def wants_answer(self) -> bool:
        """Whether the reply is an answer, and not a claim about the picture."""
        return self.plan.asks == "question" or bool(self.choices)

    def method(self, spec: SubagentSpec) -> Opinions:
        """Say how this subagent's opinion is drawn. Only a model has probabilities, of options."""
        return self.plan.opinions if self.choices and not spec.function else "sampled"

    def prompt(self, prompts: Prompts, choices: list[str]) -> Prompt:
        """Word the task as a question, with its options in the order of `choices`."""
        return prompts.render("static", question=self.text, hint=self.context, choices=choices)


def evidence_in(trace: Trace) -> list[dict[str, object]]:
    """List each round's instruction and what was handed back, as templates take them.

    A statement that has survived a cross-examination comes with its doubt.
    """
    told = []
    for round_ in trace.rounds:
        told.append(_told(round_, round_.examination))
        if answers := round_.answer_examination:
            told.append(_told(answers, answers))
    return told


def _told(round_: Round, examination: Round | None) -> dict[str, object]:
    doubts = examination.claim_doubts if examination else {}
    evidence = [
        f"{text} (doubt {doubts[text]:.0%})" if text in doubts else text
        for text in round_.handed_back
    ]
    return {"instruction": round_.instruction, "evidence": evidence}


async def draw_samples(
    client: RoleClient,
    spec: SubagentSpec,
    task: Task,
    due: list[tuple[int, float]],
    opinion: Opinion,
) -> Opinion:
    """Add the draws that are `due`, by (number, temperature). Number 0 is the main response."""
    if task.schema:
        objects = ObjectDraws(client, task.schema, task.text, task.context, due)
        draws, read = await objects.draw(is_function=bool(spec.function))
    elif task.wants_answer:
        request = client.request(task.prompt(client.prompts, task.choices), due, task.choices)
        draws = await client.backend.draw(request)
        read = [client.read(draw, task.choices, task.text) for draw in draws]
    else:
        form: Form = "whole" if spec.function else spec.form
        prompt = Prompt(text := f"{task.context}\n\n{task.text}".lstrip())
        if not spec.function:
            prompt = client.prompts.render("evidence", instruction=text, form=form)
        schema = EVIDENCE_SCHEMA if form == "json" else None
        draws = await client.backend.draw(replace(client.request(prompt, due), schema=schema))
        read = [read_evidence(draw, form, run_on=client.run_on) for draw in draws]
    has_main = due[0][0] == 0
    new = read[1:] if has_main and not spec.deterministic else read
    return opinion.model_copy(
        update={
            "main": read[0] if has_main else opinion.main,
            "samples": opinion.samples + new,
            "seconds": (opinion.seconds or 0.0) + sum(draw.seconds for draw in draws),
        }
    )


def _contrasted(seeing: Answer, blind: Answer, contrast: float, choices: list[str]) -> Answer:
    """The opinion with the picture, divided by a power of that without it."""
    if not (seeing.probabilities and blind.probabilities):
        return blind
    odds = np.divide(seeing.probabilities, np.add(blind.probabilities, _BLIND_FLOOR) ** contrast)
    return likeliest(choices, odds / odds.sum(), multiple_choice=True)


async def draw_probabilities(
    client: RoleClient, task: Task, opinion: Opinion, contrast: float = 0
) -> Opinion:
    """Add the model's own probabilities: beside its samples, or else in their place."""
    prompt_for, rotate = partial(task.prompt, client.prompts), task.plan.rotations
    answer, draws = await client.option_probabilities(prompt_for, task.choices, rotate=rotate)
    if contrast and client.images and answer.probabilities:
        unseeing = replace(client, images=())
        blind, more = await unseeing.option_probabilities(prompt_for, task.choices, rotate=rotate)
        answer, draws = _contrasted(answer, blind, contrast, task.choices), draws + more
    if any(draw.fault == "queued" for draw in draws):
        raise Queued
    if opinion.samples:
        return opinion.model_copy(
            update={"probabilities": answer.probabilities, "error": answer.error}
        )
    main = Sample(
        status=answer.status,
        text=answer.text,
        claim=answer.value,
        class_index=answer.choice,
        error=answer.error,
    )
    exact = {"main": main, "distribution": answer.probabilities, "error": answer.error}
    return opinion.model_copy(update=exact | {"seconds": sum(draw.seconds for draw in draws)})


async def draw_opinion(
    client: RoleClient,
    spec: SubagentSpec,
    task: Task,
    due: list[tuple[int, float]],
    opinion: Opinion,
) -> Opinion:
    """Add one wave of draws to `opinion`. Probabilities are asked for in the first alone.

    Under "auto" a model that gives none is sampled.
    """
    method, first = task.method(spec), opinion.main is None and not opinion.samples
    if method == "auto":
        exact = opinion
        if first and client.memory.is_worth_asking:
            exact = await draw_probabilities(client, task, opinion, spec.contrast)
        if exact.distribution:
            return exact
        method = "sampled"
    if method != "exact" and due:
        opinion = await draw_samples(client, spec, task, due, opinion)
    if method != "sampled" and first:
        opinion = await draw_probabilities(client, task, opinion, spec.contrast)
    return opinion
