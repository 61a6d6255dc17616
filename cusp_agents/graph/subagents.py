"""The subagents' nodes, and the node that pools what they give."""

from dataclasses import replace

from cusp_agents import telemetry
from cusp_agents.consensus import Policy
from cusp_agents.consensus.waves import settled, wave_sizes
from cusp_agents.graph.asking import Speaker, read_reply
from cusp_agents.graph.cusp import finish_round, pool_round
from cusp_agents.graph.intake import images_of
from cusp_agents.graph.state import TeamState, Update, question_of
from cusp_agents.graph.team import Team
from cusp_agents.records import Opinion, Question, Sample, Slot
from cusp_agents.replies.evidence import EVIDENCE_SCHEMA, read_evidence
from cusp_agents.scenario.prompts import Prompt


def static_prompt(team: Team, question: Question, choices: list[str]) -> Prompt:
    """The question as it is put to a model that sees the image."""
    return team.prompts.render(
        "static", question=question.text, hint=question.hint, choices=choices
    )


def _put_to_subagents(team: Team, state: TeamState) -> Question | None:
    """The question that the subagents answer in this round; None where they give evidence."""
    question = question_of(state)
    if team.scenario.kind == "static":
        return question
    if team.scenario.is_choice_round(len(state["rounds"]), question.choices):
        return question.model_copy(update={"text": state["instruction"], "hint": ""})
    return None


def _due(team: Team, name: str, wave: int) -> list[tuple[int, float]]:
    """The (number, temperature) of the draws that a subagent owes in this wave."""
    scenario = team.scenario
    main = [] if wave else [(0, scenario.main_temperature)]
    if scenario.subagents[name].deterministic:
        return main
    start, end = [0, *wave_sizes(scenario)][wave : wave + 2]
    return main + [(number, scenario.temperature) for number in range(start + 1, end + 1)]


async def _sample(speaker: Speaker, state: TeamState, opinion: Opinion) -> Opinion:
    """`opinion` with this wave's draws added."""
    team = speaker.team
    spec = team.scenario.subagents[opinion.agent]
    if not (due := _due(team, opinion.agent, state["wave"])):
        return opinion
    if question := _put_to_subagents(team, state):
        draws = await speaker.send(
            speaker.request(static_prompt(team, question, question.choices), due)
        )
        read = [read_reply(draw, question.choices) for draw in draws]
    elif spec.function:
        draws = await speaker.send(speaker.request(Prompt(state["instruction"]), due))
        read = [read_evidence(draw, "whole") for draw in draws]
    else:
        prompt = team.prompts.render("evidence", instruction=state["instruction"], form=spec.form)
        schema = EVIDENCE_SCHEMA if spec.form == "json" else None
        draws = await speaker.send(replace(speaker.request(prompt, due), schema=schema))
        read = [read_evidence(draw, spec.form) for draw in draws]
    return opinion.model_copy(
        update={
            "main": opinion.main or read[0],
            "samples": opinion.samples + (read if opinion.main or spec.deterministic else read[1:]),
            "seconds": (opinion.seconds or 0.0) + sum(draw.seconds for draw in draws),
        }
    )


async def _weigh(speaker: Speaker, question: Question, opinion: Opinion) -> Opinion:
    """`opinion` with the model's own probabilities, in place of its samples or beside them."""
    answer, draws = await speaker.weigh(
        lambda choices: static_prompt(speaker.team, question, choices), question.choices
    )
    seconds = (opinion.seconds or 0.0) + sum(draw.seconds for draw in draws)
    if speaker.team.scenario.opinions == "both":
        return opinion.model_copy(update={"probabilities": answer.probabilities})
    main = Sample(
        status=answer.status,
        text=answer.text,
        claim=answer.value,
        class_index=answer.choice,
        error=answer.error,
    )
    return Opinion(
        agent=opinion.agent,
        main=main,
        distribution=answer.probabilities,
        error=answer.error,
        seconds=seconds,
    )


async def subagent(team: Team, name: str, state: TeamState) -> Update:
    """One subagent's opinion. In a trajectory it is not told the question or its hint."""
    spec, question = team.scenario.subagents[name], question_of(state)
    slot = Slot(item=question.id, role="subagent", agent=name, round=len(state["rounds"]))
    images = await images_of(team, question, spec.view)
    speaker = Speaker(team, f"subagents.{name}", slot, spec.max_tokens, images)
    opinion = Opinion.model_validate(state["evidence"].get(name) or {"agent": name})
    method = team.scenario.opinions if question.choices and not spec.function else "sampled"
    with telemetry.span(f"invoke_agent {name}", telemetry.agent_attributes(name)):
        if method != "exact":
            opinion = await _sample(speaker, state, opinion)
        if method != "sampled" and not state["wave"]:
            opinion = await _weigh(speaker, question, opinion)
    return {"evidence": {name: opinion.model_dump(mode="json")}}


async def cusp(team: Team, state: TeamState) -> Update:
    """Pool the subagents' opinions, and either finish the round or ask for another wave."""
    scenario, put = team.scenario, _put_to_subagents(team, state)
    round_ = await pool_round(
        [Opinion.model_validate(state["evidence"][name]) for name in scenario.subagents],
        len(state["rounds"]),
        put.text if put else state["instruction"],
        choices=put.choices if put else (),
        judge=team.judge,
        policy=Policy.of(scenario),
    )
    if state["wave"] + 1 < len(wave_sizes(scenario)) and not settled(round_):
        return {"wave": state["wave"] + 1}
    if scenario.hand_back == "separate":
        mains = [o.main.claim for o in round_.opinions if o.main and o.main.claim]
        round_ = round_.model_copy(update={"handed_back": mains})
    return finish_round(round_) | {"wave": 0}
