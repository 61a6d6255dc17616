"""What members are asked about claims: to write a reply, split one, and examine each claim."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from pydantic import JsonValue

from cusp_agents.parts.claims import FALSE, NOT_SHOWN, TRUE, ClaimSupport, whole_claim, within_limit
from cusp_agents.parts.phrases import sentence_spans
from cusp_agents.plans import DIRECT, RoundPlan
from cusp_agents.protocol.client import RoleClient
from cusp_agents.protocol.subagents import Task, draw_opinion
from cusp_agents.records import Claim, Draw, Opinion, Sample
from cusp_agents.replies.evidence import unusable
from cusp_agents.replies.json_fields import object_in
from cusp_agents.replies.refusals import is_refusal, refused
from cusp_agents.replies.sentences import looks_finished
from cusp_agents.scenario import SubagentSpec
from cusp_agents.support.seeds import derive_seed
from cusp_agents.support.sync import gather
from cusp_agents.support.text import one_line

Due = Sequence[tuple[int, float]]  # the (number, temperature) of each draw

_REPLY_TOKENS = 128  # the least room for a long reply, whatever a member has for short ones
_TOKENS_A_VERDICT = 12
_CHARS_TO_SPLIT = 4000  # of the sentences in one request
_SPLIT_TOKENS_A_CHAR = 3  # a quote, a claim and an opposite for every few words
_CLAIMS_A_REQUEST = 100
_VERDICTS = {"true": TRUE, "false": FALSE, "unknown": NOT_SHOWN}
_YES_OR_NO = ["yes", "no"]
_ASKING = RoundPlan(asks="question", opinions="auto")


def _object(properties: dict[str, JsonValue]) -> dict[str, JsonValue]:
    strict: dict[str, JsonValue] = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **strict}


_TEXT: JsonValue = {"type": "string"}
_NUMBER: JsonValue = {"type": "integer"}
_CLAIM = _object({"sentence": _NUMBER, "quote": _TEXT, "claim": _TEXT, "opposite": _TEXT})
_SPLIT = _object(
    {"claims": {"type": "array", "items": _CLAIM}, "no_claim": {"type": "array", "items": _NUMBER}}
)


async def write_replies(client: RoleClient, question: str, hint: str, due: Due) -> list[Sample]:
    """Draw full replies to `question`. One that is cut off keeps its whole sentences."""
    prompt = client.prompts.render("long", question=question, hint=hint)
    room = max(client.max_tokens, _REPLY_TOKENS)
    draws = await client.backend.draw(replace(client.request(prompt, due), max_tokens=room))
    return [_read_reply(draw) for draw in draws]


def _read_reply(draw: Draw) -> Sample:
    text = draw.text.strip()
    if draw.status == "cut_off" and not looks_finished(text):
        ends = [end for _, end in sentence_spans(text)][:-1]
        text = text[: max(ends, default=0)]
    if draw.status not in ("ok", "cut_off") or not text:
        return unusable(draw)
    return refused(draw.text) if is_refusal(text) else Sample(text=draw.text, claim=text)


async def split_with_model(client: RoleClient, reply: str, question: str) -> list[Claim] | None:
    """Have a model split `reply` into statements, each with its opposite and its place.

    A sentence that the model passes over, or from which it drops a figure, is checked whole.
    None if none of its replies can be read.
    """
    batches: list[list[tuple[int, int]]] = []
    for span in sentence_spans(reply):
        if not batches or span[1] - batches[-1][0][0] > _CHARS_TO_SPLIT:
            batches.append([])
        batches[-1].append(span)
    found = await gather(*(_split(client, reply, spans, question) for spans in batches))
    if all(claims is None for claims in found):
        return None
    claims = []
    for spans, own in zip(batches, found, strict=True):
        claims += [whole_claim(reply, *span) for span in spans] if own is None else own
    return within_limit(claims)


async def _split(
    client: RoleClient, reply: str, spans: list[tuple[int, int]], question: str
) -> list[Claim] | None:
    sentences = [reply[start:end] for start, end in spans]
    before = reply[: spans[0][0]][-_CHARS_TO_SPLIT:].strip()
    prompt = client.prompts.render("split", question=question, before=before, sentences=sentences)
    room = client.max_tokens + _SPLIT_TOKENS_A_CHAR * sum(map(len, sentences))
    request = replace(client.request(prompt, [(0, client.temperature)]), schema=_SPLIT)
    (draw,) = await client.backend.draw(replace(request, max_tokens=room))
    given: Any = object_in(draw.text) if draw.status == "ok" else None
    if not given or not isinstance(given.get("claims"), list):
        return None
    idle = given["no_claim"] if isinstance(given.get("no_claim"), list) else []
    claims = []
    for number, span in enumerate(spans, 1):
        listed = [e for e in given["claims"] if isinstance(e, dict) and e.get("sentence") == number]
        own = [claim for entry in listed if (claim := _placed(entry, reply, *span))]
        drops_a_figure = _figures(sentences[number - 1]) - _figures(" ".join(c.text for c in own))
        if len(own) < len(listed) or drops_a_figure or not (own or number in idle):
            own.append(whole_claim(reply, *span))
        claims += sorted(dict.fromkeys(own), key=lambda claim: claim.start)
    return claims


def _figures(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def _placed(entry: dict[str, Any], reply: str, start: int, end: int) -> Claim | None:
    """The claim of `entry`, at its quote; at its whole sentence, if that lacks the quote."""
    text, quote, opposite = (
        one_line(value) if isinstance(value := entry.get(key), str) else ""
        for key in ("claim", "quote", "opposite")
    )
    if not text:
        return None
    if quote and (place := reply.find(quote, start, end)) >= 0:
        start, end = place, place + len(quote)
    if opposite in ("", text):
        opposite = f"It is not true that: {text}"
    return Claim(text=text, start=start, end=end, opposite=opposite)


@dataclass(frozen=True)
class Examination:
    """Asking one member whether each claim holds, and whether its opposite does.

    Attributes:
        question: What the claims answer.
        context: What the member may go by, beside the pictures.
    """

    client: RoleClient
    spec: SubagentSpec
    claims: Sequence[Claim]
    question: str = ""
    context: str = ""
    with_opposites: bool = True

    async def draw(self, due: Due, *, at_once: bool) -> list[Sample]:
        """Give samples whose `support` has a row for each claim.

        With `at_once`, all claims go in one request. A member whose replies to that cannot be
        read, like any other, is asked about one statement at a time.
        """
        if at_once:
            samples = await self._together(due)
            if any(sample.status in ("ok", "failed", "refused") for sample in samples):
                return samples
        return [await self._one_by_one(due)]

    async def choose(self, due: Due) -> list[Sample]:
        """Give samples for claims that are rival answers, so that each is the others' opposite.

        The member chooses among them: in every order if it gives probabilities, or else by draws.
        """
        rivals = [claim.text for claim in self.claims]
        task = Task(DIRECT.rounds[0], self.question, rivals, self.context)
        opinion = await draw_opinion(self.client, self.spec, task, list(due), Opinion(agent=""))

        def weighed(text: str, shares: Sequence[float]) -> Sample:
            rows = (tuple(ClaimSupport(true=share, false=1 - share)) for share in shares)
            return Sample(text=text, support=tuple(rows))

        if opinion.distribution:
            return [weighed(opinion.main.text if opinion.main else "", opinion.distribution)]
        return [
            weighed(each.text, [float(n == each.class_index) for n in range(len(rivals))])
            if each.status == "ok"
            else each
            for each in opinion.samples
        ]

    def _statements(self, claims: Sequence[Claim]) -> list[str]:
        pairs = ((claim.statement or claim.text, claim.opposite) for claim in claims)
        asked = (text for pair in pairs for text in (pair if self.with_opposites else pair[:1]))
        return list(dict.fromkeys(asked))

    def _sample(self, said: dict[str, ClaimSupport], text: str) -> Sample:
        """Combine what was said of each statement. One without an answer is not shown."""
        rows = []
        for claim in self.claims:
            support = said.get(claim.statement or claim.text, NOT_SHOWN)
            if self.with_opposites:
                support = support.tested_by(said.get(claim.opposite, NOT_SHOWN))
            rows.append(tuple(support))
        return Sample(text=text, support=tuple(rows))

    async def _together(self, due: Due) -> list[Sample]:
        starts = range(0, len(self.claims), _CLAIMS_A_REQUEST)
        batches = [self.claims[start : start + _CLAIMS_A_REQUEST] for start in starts]
        samples = []
        for replies in zip(*await gather(*(self._ask(b, due) for b in batches)), strict=True):
            lost = next((draw for draw, said in replies if not said), None)
            if lost is None:
                said = {text: each for _, own in replies for text, each in own.items()}
                samples.append(self._sample(said, "\n".join(draw.text for draw, _ in replies)))
            elif lost.status == "ok":
                samples.append(
                    Sample(status="unreadable", text=lost.text, error="it has no verdict")
                )
            else:
                samples.append(unusable(lost))
        return samples

    async def _ask(
        self, claims: Sequence[Claim], due: Due
    ) -> list[tuple[Draw, dict[str, ClaimSupport]]]:
        # Shuffled, the list does not give away which of two statements the reply made.
        statements = self._statements(claims)
        random.Random(derive_seed(*statements)).shuffle(statements)
        by_number = {str(number): text for number, text in enumerate(statements, 1)}
        prompt = self.client.prompts.render(
            "examine", question=self.question, hint=self.context, statements=statements
        )
        verdict: JsonValue = {"type": "string", "enum": [*_VERDICTS]}
        request = replace(
            self.client.request(prompt, due),
            schema=_object(dict.fromkeys(by_number, verdict)),
            max_tokens=self.client.max_tokens + _TOKENS_A_VERDICT * len(statements),
        )

        def read(draw: Draw) -> dict[str, ClaimSupport]:
            given = object_in(draw.text) if draw.status in ("ok", "cut_off") else None
            words = {key: str(value).strip().lower() for key, value in (given or {}).items()}
            known = (key for key in by_number if words.get(key) in _VERDICTS)
            return {by_number[key]: _VERDICTS[words[key]] for key in known}

        return [(draw, read(draw)) for draw in await self.client.backend.draw(request)]

    async def _one_by_one(self, due: Due) -> Sample:
        first, *others = statements = self._statements(self.claims)
        # The first goes ahead, so that the others find the picture in the model's cache.
        opinions = [await self._yes_or_no(first, due)]
        opinions += await gather(*(self._yes_or_no(text, due) for text in others))
        said = {}
        for text, opinion in zip(statements, opinions, strict=True):
            votes = [s.class_index == 0 for s in opinion.samples if s.status == "ok"]
            if opinion.distribution or votes:
                yes = opinion.distribution[0] if opinion.distribution else fmean(votes)
                said[text] = ClaimSupport(true=yes, false=1 - yes)
        if not said:
            return opinions[0].main or Sample(status="failed")
        return self._sample(said, "\n".join(f"{s.true:.2f} {text}" for text, s in said.items()))

    async def _yes_or_no(self, statement: str, due: Due) -> Opinion:
        text = self.client.prompts.render("holds", statement=statement).text
        task = Task(_ASKING, text, _YES_OR_NO, self.context)
        return await draw_opinion(self.client, self.spec, task, list(due), Opinion(agent=""))
