"""Putting a prompt to a role's model, and reading an answer from what it says."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from cusp_agents.backends import Request, Sampling
from cusp_agents.backends.images import Image
from cusp_agents.consensus.opinions import read_option, read_short_answer
from cusp_agents.graph.team import Team
from cusp_agents.records import Answer, Draw, Sample, Slot
from cusp_agents.replies import LETTERS
from cusp_agents.replies.evidence import unusable
from cusp_agents.scenario.prompts import Prompt
from cusp_agents.support.seeds import derive_seed
from cusp_agents.support.sync import gather

ATTEMPTS = 3  # draws for a reply without which a question cannot go on


@dataclass(frozen=True)
class Speaker:
    """The model of one table, speaking in one slot."""

    team: Team
    table: str
    slot: Slot
    max_tokens: int
    images: tuple[Image, ...] = ()

    def request(self, prompt: Prompt, draws: Iterable[tuple[int, float]]) -> Request:
        """The request for these (number, temperature) draws, each with a seed of its own."""
        # A probe draws as the final answer would, so that a gate can be fitted on probes.
        role = "answer" if self.slot.role == "probe" else self.slot.role
        origin = (self.team.scenario.seed, self.slot.item, role, self.slot.agent, self.slot.round)
        return Request(
            prompt=prompt.text,
            system=prompt.system,
            reply_start=prompt.reply_start,
            one_sentence=prompt.one_sentence,
            images=self.images,
            draws=tuple(Sampling(n, heat, derive_seed(*origin, n)) for n, heat in draws),
            max_tokens=self.max_tokens,
            slot=self.slot,
        )

    async def send(self, request: Request) -> list[Draw]:
        """The draws of `request`."""
        return await self.team.backends[self.table].draw(request)

    async def reply(self, prompt: Prompt, temperature: float, labels: Sequence[str] = ()) -> Draw:
        """One reply, drawn again if the call fails."""
        for number in range(ATTEMPTS):
            request = replace(self.request(prompt, [(number, temperature)]), labels=tuple(labels))
            (draw,) = await self.send(request)
            if draw.status not in ("failed", "degenerate"):
                break
        return draw

    async def weigh(
        self, prompt_for: Callable[[list[str]], Prompt], choices: list[str]
    ) -> tuple[Answer, list[Draw]]:
        """The model's own distribution over the options, averaged over rotations if asked for."""
        count, letters = len(choices), list(LETTERS[: len(choices)])
        turns = range(count if self.team.scenario.rotations else 1)
        draws = await gather(
            *(self.reply(prompt_for(choices[t:] + choices[:t]), 0, letters) for t in turns)
        )
        weights = [draw.probabilities or {} for draw in draws]
        if not all(weights):
            bad = draws[weights.index({})]
            error = bad.error or "the backend gave no probabilities: sample the answers instead"
            return Answer(status="failed", text=bad.text, error=error), draws
        shares = [
            fmean(weights[t].get(letters[(option - t) % count], 0.0) for t in turns)
            for option in range(count)
        ]
        choice = shares.index(max(shares))
        text = letters[choice]
        return Answer(text=text, value=choices[choice], choice=choice, probabilities=shares), draws


def read_reply(draw: Draw, choices: Sequence[str]) -> Sample:
    """A reply to the question itself: an option, or a free-form answer."""
    if draw.status != "ok":
        return unusable(draw)
    return read_option(draw.text, choices) if choices else read_short_answer(draw.text)


def answer_in(draw: Draw, choices: Sequence[str]) -> Answer:
    """`read_reply`, as an answer."""
    read = read_reply(draw, choices)
    return Answer(
        status=read.status,
        text=read.text,
        value=read.claim,
        choice=read.class_index,
        error=read.error,
    )
