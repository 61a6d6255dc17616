"""The engine for every other architecture: transformers' own `generate`, with our sampling."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList

from cusp_agents.backends.base import Request
from cusp_agents.backends.embedded.chat import Chat
from cusp_agents.backends.embedded.jobs import Job
from cusp_agents.backends.embedded.loading import quietly
from cusp_agents.backends.embedded.replies import Replies
from cusp_agents.records import Draw


class GeneralEngine:
    """Serves one request at a time, its draws as one batch. It assumes nothing of the model."""

    def __init__(self, model: Any, chat: Chat) -> None:
        self._model = model
        self._chat = chat
        self._end = min(chat.end_tokens, default=0)
        # The checkpoint's own sampler settings (top-p, penalties) would bend the distribution.
        ends = sorted(chat.end_tokens) or [self._end]
        model.generation_config = GenerationConfig(eos_token_id=ends, pad_token_id=self._end)

    def serve(self, take: Callable[[], Job | None]) -> None:
        """Finish or fail the next job. Each job brings a call of its own."""
        if job := take():
            try:
                with torch.inference_mode(), quietly():
                    job.finish(self._generate(job))
            except Exception as error:
                job.fail(error)

    def _inputs(self, request: Request) -> Any:
        text = self._chat.render(request)
        if not request.images:
            inputs = self._chat.tokenizer(text, add_special_tokens=False, return_tensors="pt")
            inputs.pop("token_type_ids", None)
            return inputs.to(self._model.device)
        first = self._chat.tokenizer.bos_token
        return self._chat.processor(
            text=[text],
            images=[[image.open() for image in request.images]],
            add_special_tokens=not (first and text.startswith(first)),
            return_tensors="pt",
        ).to(self._model.device, self._model.dtype)

    def _generate(self, job: Job) -> list[Draw]:
        started = time.perf_counter()
        inputs = self._inputs(job.request)
        replies = Replies(self._chat, job.request, inputs["input_ids"].shape[1])

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            """Draw the next tokens, and leave `generate` no other choice."""
            rows = [row for row, reply in enumerate(replies.all) if reply.status is None]
            if rows:
                replies.advance(logits if job.request.labels else logits[rows])
            forced = torch.full_like(logits, -torch.inf)
            for row, reply in enumerate(replies.all[: len(logits)]):
                over = reply.status is not None or job.result.cancelled()
                forced[row, self._end if over else reply.tokens[-1]] = 0
            return forced

        self._model.generate(
            **inputs,
            do_sample=True,
            num_return_sequences=1 if job.request.labels else len(replies.all),
            max_new_tokens=replies.room,
            logits_processor=LogitsProcessorList([choose]),
        )
        return replies.draws(time.perf_counter() - started)
