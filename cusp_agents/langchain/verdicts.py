"""A team's verdict on what an agent is about to say or do."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from cusp_agents.consensus.clustering import cluster
from cusp_agents.consensus.opinions import read_option, read_short_answer
from cusp_agents.errors import InputError
from cusp_agents.graph import Team
from cusp_agents.graph.state import Json
from cusp_agents.langchain.consultant import Consultant
from cusp_agents.parts.claims import checked_reply
from cusp_agents.parts.objects import json_object, leaves
from cusp_agents.records import Answer, Trace
from cusp_agents.replies import read_choice
from cusp_agents.signals import recommended

_OF_THE_TEAM = (
    "id",
    "form",
    "uncertainty",
    "conflict",
    "explanation",
    "degraded",
    "faults",
    "error",
)
_SHORT_WORDS, _SHORT_CHARS = 3, 30
_TIE = 1e-9
_OPTION = re.compile(r"(?i:the answer is|answer)?:?\s*\(?[A-Z](?:[.):]+|$)\s*(?P<words>.*)")


class Checker:
    """Judges an agent's answers and tool calls by the conversation that led to them.

    A short answer is one claim, which the team tests by answering unseen. Anything longer is
    checked claim by claim, as in `check`.

    Args:
        above: The doubt past which nothing passes. With None, it must be below a half.
    """

    def __init__(
        self, team: Team, above: float | None, choices: Sequence[str], record: str | Path | None
    ) -> None:
        self._above, self._choices = above, list(choices)
        self._answering = None if team.plan.is_long else Consultant(team, record, escalates=False)
        if record and self._answering:  # a run holds the traces of one protocol
            record = f"{Path(record)}-claims"
        members = team.changed({"graph": None}) if team.builder and self._answering else team
        self._checking = Consultant(members.checking(), record, escalates=False)

    async def on_answer(self, text: str, conversation: Sequence[BaseMessage]) -> Json:
        """Score an answer, and say whether it has `passed`."""
        conversation, unseen = _with_calls(conversation), None
        if (answering := self._answering) and (self._is_short(text) or answering.team.gate):
            reply, trace = await answering.consult(conversation, choices=self._choices)
            is_whole = _is_bare(text, trace.question.choices)
            unseen = await self._by_pool(answering.team, reply, trace, text, whole=is_whole)
            # A few words that no member used may still be true, such as "It has shipped."
            is_phrase = (" " in text.strip() or not text.isascii()) and not trace.question.choices
            is_open = is_phrase and unseen["doubt"] == 1
            is_final = (is_whole and not is_open) or unseen["error"]
            if is_final or (answering.team.gate and not unseen["passed"]):
                return unseen
        found = await self._by_claims(_in_sentences(text), conversation)
        team_answer = unseen and unseen["team_answer"]
        return found | {"proposed": text, "agrees": found["passed"], "team_answer": team_answer}

    async def on_call(self, call: ToolCall, conversation: Sequence[BaseMessage]) -> Json:
        """Score a tool call by whether it is called for, and whether each argument is right."""
        name = call["name"]
        lines = [f"The assistant should call the tool {name} now."]
        lines += [
            f"The right value of {key} for {name} is {_as_json(value)}."
            for key, value in _values(call["args"])
        ]
        found = await self._by_claims("\n".join(lines), _with_calls(conversation))
        return found | {"tool_call": {"name": name, "args": call["args"]}}

    async def label(self, scores: Json, answer: Answer) -> None:
        """Store a person's answer as a gold, if the team had answered that question itself."""
        if self._answering and scores["form"] == "short":
            await self._answering.ledger.label(scores["id"], answer)

    def _is_short(self, text: str) -> bool:
        is_option = text in self._choices or _OPTION.fullmatch(text.strip()) is not None
        return is_option or _is_bare(text, ())

    def _is_within(self, doubt: float | None) -> bool:
        if doubt is None:
            return False
        return doubt < 0.5 - _TIE if self._above is None else doubt <= self._above + _TIE

    async def _by_pool(
        self, team: Team, reply: AIMessage, trace: Trace, text: str, *, whole: bool
    ) -> Json:
        scores, own = reply.response_metadata["cusp"], trace.team_answer
        doubt, agrees, passed = None, False, False
        if not scores["error"] and not scores["degraded"]:
            doubt, agrees = await _doubt_in(team, trace, text, whole=whole)
            gate = trace.decision
            passed = agrees and gate.action == "answer" if gate else self._is_within(doubt)
        verdict = {"doubt": doubt, "agrees": agrees, "passed": passed, "proposed": text}
        return _common_scores(reply, trace) | verdict | {"team_answer": own and own.value}

    async def _by_claims(self, text: str, conversation: Sequence[BaseMessage]) -> Json:
        try:
            checked_reply(text)
        except InputError as error:  # such as a reply that is empty, or over a limit
            unchecked = dict.fromkeys((*_OF_THE_TEAM, "doubt", "team_answer"))
            lacking = {"faults": [], "claims": [], "choices": [], "question": ""}
            return unchecked | lacking | {"error": str(error), "passed": False}
        reply, trace = await self._checking.consult(conversation, reply_to_check=text)
        scores = reply.response_metadata["cusp"]
        claims = scores.get("claims", [])
        passed = bool(claims) and self._is_within(scores["doubt"])
        if trace.decision:
            passed = trace.decision.action == "answer"
        verdict = {"doubt": scores["doubt"], "claims": claims, "choices": self._choices}
        return _common_scores(reply, trace) | verdict | {"passed": passed}


def _common_scores(reply: AIMessage, trace: Trace) -> Json:
    scores, question = reply.response_metadata["cusp"], trace.question
    asked = {"question": question.text, "choices": question.choices}
    return {key: scores[key] for key in _OF_THE_TEAM} | asked | {"claims": [], "team_answer": None}


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _values(given: Json) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in leaves(given) if name]


def _in_sentences(text: str) -> str:
    """Write a structured answer with a sentence for each field. Prose stays as it is."""
    if not (fields := _values(json_object(text) or {})):
        return text
    return "\n".join(f"The {name} is {_as_json(value)}." for name, value in fields)


def _with_calls(conversation: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Lead each tool's result with the name and the arguments that it was called with."""
    calls: dict[str | None, ToolCall] = {}
    told = []
    for message in conversation:
        calls |= {call["id"]: call for call in getattr(message, "tool_calls", ())}
        if isinstance(message, ToolMessage) and (call := calls.get(message.tool_call_id)):
            outcome = "failed" if message.status == "error" else "returned"
            lead = f"{call['name']}({_as_json(call['args'])}) {outcome}:"
            blocks = [message.content] if isinstance(message.content, str) else message.content
            message = message.model_copy(update={"content": [lead, *blocks]})
        told.append(message)
    return told


def _is_bare(text: str, choices: Sequence[str]) -> bool:
    """Tell whether `text` is a short answer or an option, and says nothing beside it."""
    if not choices:
        is_brief = len(text.split()) <= _SHORT_WORDS and len(text) <= _SHORT_CHARS
        return is_brief and json_object(text) is None
    option, lettered = read_option(text, choices).claim, _OPTION.fullmatch(text.strip())
    words = (lettered["words"] if lettered else text).strip(" .\n").casefold()
    allowed = ("", (option or "").strip(" .").casefold())
    return words in allowed or text.strip(" .\n").casefold() in allowed


def _candidates(trace: Trace) -> tuple[list[str], list[float]]:
    """The answers that the team considered, and the weight that it gives to each."""
    answer, choices = trace.team_answer, trace.question.choices
    if answer is None or answer.value is None:
        return [], []
    if answer.probabilities and answer.choice is not None:
        return choices, answer.probabilities
    last = trace.rounds[-1]
    is_of_one_round = last.answer is None or len(trace.rounds) == 1
    if answer.probabilities and is_of_one_round and not last.fields:
        return last.classes, answer.probabilities
    found = recommended(trace)  # an orchestrator's text, or a mixture, does not list its rivals
    return [answer.value], [1 - found[1] if found else 0.0]


async def _place(
    team: Team, trace: Trace, candidates: list[str], text: str, *, whole: bool
) -> int | None:
    """Which of the candidates the answer `text` is. With `whole`, none of its words is left out."""
    question, rule = trace.question, team.scenario.judge.classes
    if question.choices:
        option = read_option(text, question.choices).claim
        return candidates.index(option) if option in candidates else None
    claim = text.strip() if whole else read_short_answer(text, question.text, rule).claim
    if not claim:
        return None
    *known, own = (await cluster([*candidates, claim], team.judge, question.text, rule=rule)).labels
    if own is not None and own in known:
        return known.index(own)
    if whole:
        return None
    # Prose may assert one of them. Nobody was shown letters, so only its very words count.
    index = read_choice(text, candidates)
    named = index is not None and rf"(?<!\w){re.escape(candidates[index])}(?!\w)"
    return index if named and re.search(named, text, re.IGNORECASE) else None


async def _doubt_in(team: Team, trace: Trace, text: str, *, whole: bool) -> tuple[float, bool]:
    """Give the weight that the team leaves to answers but `text`, and whether it agrees."""
    candidates, weights = _candidates(trace)
    if (
        not candidates
        or (place := await _place(team, trace, candidates, text, whole=whole)) is None
    ):
        return 1.0, False
    agrees = trace.team_answer is not None and candidates[place] == trace.team_answer.value
    return max(0.0, 1 - weights[place]), agrees
