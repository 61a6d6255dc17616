"""The captioner's node, and the orchestrator's: instructing, probing and answering."""

import re

from cusp_agents.graph.asking import ATTEMPTS, Speaker, answer_in
from cusp_agents.graph.intake import images_of
from cusp_agents.graph.state import TeamState, Update, question_of, rounds_of
from cusp_agents.graph.team import Team
from cusp_agents.records import Answer, Branch, Draw, Role, Round, Slot
from cusp_agents.replies.sentences import first_sentence
from cusp_agents.scenario import OrchestratorSpec
from cusp_agents.scenario.prompts import Prompt
from cusp_agents.support.text import one_line

_REDRAW_TEMPERATURE = 0.7  # at the usual 0.1, another draw would say the same
_LABEL = re.compile(r"^\W*(?:question|instruction) ?\d*\**:\**", re.IGNORECASE)
_WORD = re.compile(r"\w")


def _why(draw: Draw) -> str:
    return draw.error or f"its reply is {draw.status.replace('_', ' ')}"


async def caption(team: Team, state: TeamState) -> Update:
    """Describe the scene once, knowing nothing of the question."""
    spec, question = team.scenario.captioner, question_of(state)
    if spec is None or not question.images:
        return {}
    slot = Slot(item=question.id, role="captioner")
    speaker = Speaker(team, "captioner", slot, spec.max_tokens, await images_of(team, question))
    draw = await speaker.reply(team.prompts.render("caption"), spec.temperature)
    if draw.status in ("ok", "cut_off"):  # the start of a description is a description
        return {"caption": one_line(draw.text)}
    return {"error": f"the captioner failed: {_why(draw)}"}


def _spec(team: Team) -> OrchestratorSpec:
    assert team.scenario.orchestrator is not None  # a trajectory is validated to have one
    return team.scenario.orchestrator


def _speaker(team: Team, state: TeamState, role: Role, index: int) -> Speaker:
    slot = Slot(item=question_of(state).id, role=role, round=index)
    return Speaker(team, "orchestrator", slot, _spec(team).max_tokens)


def _prompt(
    team: Team, name: str, state: TeamState, rounds: list[Round], choices: list[str]
) -> Prompt:
    """All that the orchestrator ever knows. Probes and scores are not part of it."""
    question = question_of(state)
    return team.prompts.render(
        name,
        question=question.text,
        hint=question.hint,
        choices=choices,
        caption=state["caption"],
        multiple_choice=team.scenario.is_choice_round(len(rounds), choices),
        rounds=[{"instruction": r.instruction, "evidence": r.handed_back} for r in rounds],
    )


async def instruct(team: Team, state: TeamState) -> Update:
    """Write the next instruction. One that is unusable, or was sent before, is drawn again."""
    rounds = rounds_of(state)
    speaker = _speaker(team, state, "orchestrator", len(rounds))
    choices = question_of(state).choices
    prompt = _prompt(team, "instruction", state, rounds, choices)
    sent, usable = {round_.instruction.casefold() for round_ in rounds}, None
    if team.scenario.is_choice_round(len(rounds), choices):
        sent.clear()  # with the options beside it, no instruction is a repeat
    for number in range(ATTEMPTS):
        temperature = _spec(team).temperature
        heat = max(temperature, _REDRAW_TEMPERATURE) if number else temperature
        (draw,) = await speaker.send(speaker.request(prompt, [(number, heat)]))
        text = _LABEL.sub("", draw.text)
        text = first_sentence(text) if prompt.one_sentence else text
        # A forced start can be a whole sentence, to which the model rightly adds nothing.
        whole = draw.status == "empty" and draw.text == prompt.reply_start
        if (draw.status == "ok" or whole) and _WORD.search(text):
            usable = one_line(text).strip("\"'“”*")
            if usable.casefold() not in sent:
                break
    if usable is None:
        return {"error": f"the orchestrator gave no instruction for R{len(rounds)}: {_why(draw)}"}
    return {"instruction": usable}


async def answer_from(team: Team, state: TeamState, rounds: list[Round], role: Role) -> Answer:
    """The orchestrator's answer, given the evidence of `rounds`."""
    spec, choices = _spec(team), question_of(state).choices
    speaker = _speaker(team, state, role, len(rounds) - 1)
    if spec.answers == "exact" and choices:
        answer, _ = await speaker.weigh(
            lambda c: _prompt(team, "answer", state, rounds, c), choices
        )
        return answer
    prompt = _prompt(team, "answer", state, rounds, choices)
    return answer_in(await speaker.reply(prompt, spec.temperature), choices)


async def probe(team: Team, state: TeamState) -> Update:
    """Ask what the answer would be now. Only the record sees it."""
    rounds = rounds_of(state)
    found = await answer_from(team, state, rounds, "probe")
    return {"rounds": [{"index": rounds[-1].index, "probe": found.model_dump(mode="json")}]}


async def _branches(team: Team, state: TeamState, rounds: list[Round], own: Answer) -> list[Branch]:
    *earlier, last = rounds
    drawn = [index for index, share in enumerate(last.pool) if share]
    leading = sorted(drawn, key=lambda index: -last.pool[index])
    branches = []
    for index in leading[: team.scenario.carry]:
        told = last.model_copy(update={"handed_back": [last.classes[index]]})
        found = own if told == last else await answer_from(team, state, [*earlier, told], "probe")
        branches.append(Branch(class_index=index, answer=found))
    return branches


async def answer(team: Team, state: TeamState) -> Update:
    """The final answer. The last round's probe would have the same prompt, so this is it too."""
    rounds = rounds_of(state)
    found = await answer_from(team, state, rounds, "answer")
    branches = await _branches(team, state, rounds, found)
    last = {
        "index": rounds[-1].index,
        "probe": found.model_dump(mode="json") if team.scenario.probe else None,
        "branches": [branch.model_dump(mode="json") for branch in branches],
    }
    return {"answer": found.model_dump(mode="json"), "rounds": [last]}
