"""Which prompts each role uses, and what the captioner and the orchestrator are asked."""

from cusp_agents.plans import RoundPlan
from cusp_agents.protocol.client import ATTEMPTS, RoleClient, describe_failure
from cusp_agents.protocol.subagents import evidence_in
from cusp_agents.records import Answer, Question, Sample, Trace
from cusp_agents.replies.evidence import is_request, read_instruction
from cusp_agents.replies.refusals import is_refusal
from cusp_agents.scenario import Scenario
from cusp_agents.scenario.model_specs import Profile
from cusp_agents.scenario.prompts import Prompt, Prompts
from cusp_agents.support.text import one_line


def _templates(scenario: Scenario, table: str) -> list[str]:
    """The templates that a role may be sent. A graph of the user's own may send any."""
    plan, unknown = scenario.plan, scenario.graph is not None
    instructed = unknown or any(each.asks == "instruction" for each in plan.rounds)
    answering = any(each.asks == "question" or each.classes == "options" for each in plan.rounds)
    seeking = any(each.asks == "evidence" for each in plan.rounds)
    claiming = any(each.asks == "claims" for each in plan.rounds)
    used = {
        "captioner": {"caption": True},
        "orchestrator": {"instruction": instructed, "answer": unknown or plan.answer_by != "pool"},
        "subagents": {
            "evidence": instructed or seeking,
            "clue": seeking,
            "static": unknown or answering or claiming or scenario.ask_directly,
            **dict.fromkeys(("long", "split", "examine", "holds"), claiming),
            "object": bool(plan.output_schema),
            "field": bool(plan.output_schema),
            "seen": unknown or any(each.sees for each in plan.rounds),
            "read": any(spec.reads for spec in scenario.subagents.values()),
        },
        "judge": {"judge": True, "group": scenario.judge.groups_at_once},
        "gate": {"static": True} | dict.fromkeys(("object", "field"), bool(plan.output_schema)),
    }
    return [name for name, is_used in used[table.partition(".")[0]].items() if is_used]


class RolePrompts:
    """Each role's templates: those of its own profile, or else of the scenario's.

    Attributes:
        hashes: The SHA-256 of each template in use. Another profile's have its name before theirs.
    """

    def __init__(self, scenario: Scenario) -> None:
        roles = {f"subagents.{name}": spec for name, spec in scenario.subagents.items()}
        profiles: dict[str, Profile] = {
            table: getattr(spec, "profile", None) or scenario.profile
            for table, spec in {**roles, **scenario.model_specs()}.items()
        }
        loaded = {p: Prompts(scenario.prompts, p) for p in {scenario.profile, *profiles.values()}}
        self._usual = loaded[scenario.profile]
        self._by_table = {table: loaded[profile] for table, profile in profiles.items()}
        self.hashes = {
            file if profile == scenario.profile else f"{profile}/{file}": digest
            for table, profile in profiles.items()
            for name in _templates(scenario, table)
            for file, digest in loaded[profile].hashes_of(name).items()
        }

    def of(self, table: str) -> Prompts:
        """Give the templates of one role, by the name of its table."""
        return self._by_table.get(table, self._usual)

    def render(self, name: str, **values: object) -> Prompt:
        """Fill a template of the scenario's profile."""
        return self._usual.render(name, **values)


_REDRAW_TEMPERATURE = 0.7  # at the usual 0.1, another draw would say the same


async def describe_scene(client: RoleClient) -> Sample:
    """Get the caption, from a model that knows nothing of the question."""
    draw = await client.reply(client.prompts.render("caption"))
    if draw.status == "refused" or is_refusal(draw.text):
        return Sample(status="refused", text=draw.text, error="it declined, or saw no image")
    if draw.status in ("ok", "cut_off"):  # the start of a description is a description
        return Sample(text=draw.text, claim=one_line(draw.text))
    return Sample(status=draw.status, text=draw.text, error=describe_failure(draw))


def render_briefing(client: RoleClient, template: str, trace: Trace, **values: object) -> Prompt:
    """Fill a template with all that the orchestrator knows, which is no probe and no score."""
    question = trace.question
    known = {"question": question.text, "hint": question.hint, "choices": question.choices}
    so_far = {"caption": trace.caption, "rounds": evidence_in(trace), "multiple_choice": False}
    return client.prompts.render(template, **{**known, **so_far, **values})


async def write_instruction(client: RoleClient, trace: Trace, plan: RoundPlan) -> Sample:
    """Get the next instruction. Redraw one that is unusable, asks nothing or was sent before."""
    choosing = bool(plan.options(trace.question.choices))
    # With the options beside it, no instruction is a repeat.
    sent = {round_.instruction.casefold() for round_ in trace.rounds if not choosing}
    usable = None
    for number in range(ATTEMPTS):
        prompt = render_briefing(
            client, "instruction", trace, multiple_choice=choosing, again=number > 0
        )
        heat = max(client.temperature, _REDRAW_TEMPERATURE) if number else client.temperature
        (draw,) = await client.backend.draw(client.request(prompt, [(number, heat)]))
        # A forced start can be a whole sentence, to which the model rightly adds nothing.
        whole = draw.status == "ok" or (draw.status == "empty" and draw.text == prompt.reply_start)
        readable = whole or (draw.status == "cut_off" and client.run_on)
        text = read_instruction(draw, one_sentence=prompt.one_sentence) if readable else None
        if not text or is_refusal(text):
            continue
        asks = not prompt.fields or is_request(text)
        usable = text if asks else usable or text
        if asks and text.casefold() not in sent:
            break
    if usable is None:
        return Sample(
            status="unreadable" if whole else draw.status,
            text=draw.text,
            error=describe_failure(draw),
        )
    return Sample(text=draw.text, claim=usable)


async def write_answer(
    client: RoleClient, trace: Trace, *, exact: bool, rotate: bool = False
) -> Answer:
    """Get the orchestrator's answer. With `exact`, it is the likeliest option letter."""
    choices = trace.question.choices
    if not (exact and choices):
        return await client.answer(
            render_briefing(client, "answer", trace), choices, trace.question.text
        )
    answer, _ = await client.option_probabilities(
        lambda order: render_briefing(client, "answer", trace, choices=order, exact=True),
        choices,
        rotate=rotate,
    )
    return answer


async def answer_directly(client: RoleClient, question: Question) -> Answer:
    """Get the answer of one model that is shown the question and its images."""
    values = {"question": question.text, "hint": question.hint, "choices": question.choices}
    return await client.answer(
        client.prompts.render("static", **values), question.choices, question.text
    )
