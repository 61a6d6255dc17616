"""The replies to one request while they grow: sampling, stopping, and the draws they become."""

import random
from collections.abc import Sequence

import torch
from pydantic import JsonValue
from torch import Tensor

from cusp_agents.backends.base import Request, Sampling
from cusp_agents.backends.embedded.chat import Chat
from cusp_agents.errors import RequestRejected
from cusp_agents.records import Draw, DrawStatus
from cusp_agents.replies.sentences import finished_sentence, looks_finished

_GREEDY = 1e-4  # below this temperature, dividing by it can overflow


class Reply:
    """One draw. It has a random stream of its own, so the rest of the batch cannot move it."""

    def __init__(self, sampling: Sampling, limit: int) -> None:
        self.sampling = sampling
        self.limit = limit  # on its tokens, and raised if it reasons
        self.random = random.Random(sampling.seed)
        self.tokens: list[int] = []
        self.text = ""
        self.status: DrawStatus | None = None  # None while it grows


def sample(logits: Tensor, replies: Sequence[Reply]) -> list[int]:
    """A token for each reply from its row of `logits`, by temperature alone."""
    logits = logits.float()
    best = logits.amax(-1, keepdim=True)
    if not best.isfinite().all():
        raise RequestRejected('the model\'s output is not a number: set precision = "full"')
    temperatures = logits.new_tensor([[max(r.sampling.temperature, _GREEDY)] for r in replies])
    wide = torch.float32 if logits.device.type == "mps" else torch.float64
    totals = (logits - best).div_(temperatures).clamp_min_(-80).exp_().cumsum(-1, dtype=wide)
    points = totals.new_tensor(
        [[1 - r.random.random() if r.sampling.temperature else 0.25] for r in replies]
    )
    return list(torch.searchsorted(totals, points * totals[:, -1:])[:, 0].tolist())


class Replies:
    """All the draws of one request."""

    def __init__(self, chat: Chat, request: Request, prompt_tokens: int) -> None:
        self._chat = chat
        self._request = request
        self._start = chat.start(request)
        self._prompt_tokens = prompt_tokens
        self._labels = chat.label_tokens(request.labels)
        self._probabilities: dict[str, float] | None = None
        self.room = chat.room(prompt_tokens, request)
        limit = min(self.room, request.max_tokens)
        self.all = [Reply(sampling, limit) for sampling in request.draws]

    @property
    def growing(self) -> list[Reply]:
        """The replies that need another token."""
        return [reply for reply in self.all if reply.status is None]

    def advance(self, logits: Tensor) -> None:
        """Give each growing reply its next token, from its own row of `logits`."""
        if self._labels:
            return self._weigh_labels(logits[0].float())
        growing = self.growing
        for reply, token in zip(growing, sample(logits, growing), strict=True):
            self._extend(reply, token)
        return None

    def _weigh_labels(self, logits: Tensor) -> None:
        if int(logits.argmax()) in self._chat.thinking.openers:
            raise RequestRejected(
                "the model begins by reasoning, so it gives no letter probabilities: "
                "sample its opinions, or set family.prefill = true"
            )
        masses = torch.stack([logits[tokens].logsumexp(0) for tokens in self._labels.values()])
        shares = masses.cpu().double().softmax(0)
        if not shares.isfinite().all():
            raise RequestRejected('the model\'s output is not a number: set precision = "full"')
        self._probabilities = dict(zip(self._labels, shares.tolist(), strict=True))
        label = list(self._labels)[int(shares.argmax())]
        token = max(self._labels[label], key=lambda token: float(logits[token]))
        start = self._start
        spaced = self._chat.reply("", [token]).startswith(" ")
        text = (start.rstrip(" ") + " " if spaced else start) + label
        for reply in self.all:
            reply.tokens, reply.text, reply.status = [token], text.strip(), "ok"

    def _extend(self, reply: Reply, token: int) -> None:
        request = self._request
        reply.tokens.append(token)
        ended, full = token in self._chat.end_tokens, len(reply.tokens) >= reply.limit
        if not (ended or full or request.one_sentence):
            return
        text = self._chat.reply(self._start, reply.tokens[: -1 if ended else None])
        if self._chat.thinking.found_in(text):
            reply.limit, full = self.room, len(reply.tokens) >= self.room
        text, forced = self._chat.thinking.without(text), self._start.rstrip(" ")
        start = len(forced) if text.startswith(forced) else 0
        if request.one_sentence:
            sentence = finished_sentence(text, start)
            ended = ended or sentence is not None or (full and looks_finished(text))
            text = sentence or text
        if ended or full:
            said = bool(text[start:].strip())
            reply.text = text.strip() if said else ""
            reply.status = "cut_off" if not ended else "ok" if said else "empty"

    def draws(self, seconds: float) -> list[Draw]:
        """The finished replies, which share `seconds` and the prompt's tokens evenly."""
        each, left_over = divmod(self._prompt_tokens, len(self.all))
        return [
            Draw(
                status=reply.status or "cut_off",
                text=reply.text,
                probabilities=self._probabilities,
                input_tokens=each + (index < left_over),
                output_tokens=len(reply.tokens),
                seconds=seconds / len(self.all),
                sent=self._sent(reply.sampling, reply.limit),
            )
            for index, reply in enumerate(self.all)
        ]

    def _sent(self, sampling: Sampling, limit: int) -> dict[str, JsonValue]:
        if self._labels:
            return {"max_tokens": 1}
        return {"temperature": sampling.temperature, "seed": sampling.seed, "max_tokens": limit}
