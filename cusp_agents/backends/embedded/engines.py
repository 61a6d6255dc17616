"""Choosing and loading the engine for a checkpoint. A process loads each set of weights once.

Architectures that the tree engine does not know go through transformers' own `generate`.
Processors are built without video, which would need torchvision.
"""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    PROCESSOR_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    GenerationConfig,
    Idefics3Processor,
    LogitsProcessorList,
    ProcessorMixin,
)

from cusp_agents.backends.base import Request
from cusp_agents.backends.embedded import tree
from cusp_agents.backends.embedded.chat import Chat
from cusp_agents.backends.embedded.hub import Checkpoint
from cusp_agents.backends.embedded.loading import (
    Placement,
    load_model,
    place,
    placement_warnings,
    quietly,
    reading,
)
from cusp_agents.backends.embedded.options import ChatOptions
from cusp_agents.backends.embedded.replies import Replies
from cusp_agents.backends.embedded.worker import Engine, Job
from cusp_agents.errors import ModelMissing
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.families import Family


class _WithoutVideo(ProcessorMixin):  # type: ignore[misc]
    """Stands between a family's processor and their common base, and keeps video from that."""

    def __init__(self, *parts: Any, video_processor: None = None, **settings: Any) -> None:
        super().__init__(*(part for part in parts if part is not None), **settings)

    @classmethod
    def get_attributes(cls) -> list[str]:
        return [name for name in super().get_attributes() if name != "video_processor"]

    @classmethod
    def from_dict(cls, processor_dict: dict[str, Any], **settings: Any) -> Any:
        return super().from_dict(processor_dict | {"video_processor": None}, **settings)


class PlainPixtralProcessor(ProcessorMixin):  # type: ignore[misc]
    """Mistral 3's processor, whose own module cannot be imported without torchvision.

    transformers picks Mistral's tokenizer by finding "PixtralProcessor" in the class's name.
    """

    image_token = "[IMG]"

    def __init__(
        self,
        image_processor: Any,
        tokenizer: Any,
        patch_size: int = 16,
        spatial_merge_size: int = 1,
        chat_template: str | None = None,
    ) -> None:
        super().__init__(image_processor, tokenizer, chat_template=chat_template)
        self._cell = patch_size * spatial_merge_size  # the side of what one token stands for
        self.images_kwargs = {"patch_size": self._cell}

    def replace_image_token(self, image_inputs: Any, image_idx: int, **_: Any) -> str:
        """A token for each cell of a picture, row by row."""
        rows, columns = (int(side) // self._cell for side in image_inputs["image_sizes"][image_idx])
        return "[IMG_BREAK]".join([self.image_token * columns] * rows) + "[IMG_END]"


# SmolVLM2's own processor is Idefics3's with video added, which it cannot be built without.
_STAND_INS = {"mistral3": PlainPixtralProcessor, "smolvlm": Idefics3Processor}


def load_processor(folder: Path, config: Any) -> Any:
    """The processor of the vision-language model in `folder`."""
    kind = _STAND_INS.get(config.model_type, AutoProcessor)
    own = PROCESSOR_MAPPING.get(type(config), None) if kind is AutoProcessor else None
    if own and "video_processor" in own.get_attributes():
        kind = type(own.__name__, (own, _WithoutVideo), {})
    return kind.from_pretrained(folder, trust_remote_code=False)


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


@cache
def _config(files: Checkpoint) -> Any:
    with reading(files):
        config = AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
    if not _sees(config) and type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ModelMissing(f"'{files.name}' does not write text: choose a chat model")
    return config


def _sees(config: Any) -> bool:
    return type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


@cache
def _processor(files: Checkpoint, split_images: bool) -> Any:
    """The processor, or for a text-only model the tokenizer."""
    with reading(files):
        if _sees(_config(files)):
            processor = load_processor(files.folder, _config(files))
            if hasattr(processor.image_processor, "do_image_splitting"):
                processor.image_processor.do_image_splitting = split_images
        else:
            processor = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
    if not processor.chat_template:
        raise ModelMissing(f"'{files.name}' has no chat template: choose an instruct model")
    return processor


@cache
def _weights(files: Checkpoint, placement: Placement) -> Any:
    config = _config(files)
    kind = AutoModelForImageTextToText if _sees(config) else AutoModelForCausalLM
    with reading(files):
        return load_model(kind, files, placement, compact=tree.suits(config))


def inspect(files: Checkpoint, options: ChatOptions) -> ModelInfo:
    """Check all that can be checked without loading the weights."""
    config = _config(files)
    _processor(files, options.split_images)
    warnings = placement_warnings(options)
    if place(options).precision == "int8" and not (tree.suits(config) and _sees(config)):
        warnings.append(f"{config.model_type} models have no int8 form, so this one runs as auto")
    return ModelInfo(
        backend="embedded",
        model=files.name,
        revision=files.revision,
        arithmetic=place(options).arithmetic,
        vision=_sees(config),
        warnings=warnings,
    )


@cache
def load_engine(files: Checkpoint, options: ChatOptions, family: Family) -> Engine:
    """The engine for `files`."""
    config = _config(files)
    processor = _processor(files, options.split_images)
    model = _weights(files, place(options))
    if _sees(config):
        chat = Chat(processor.tokenizer, processor, model, family)
    else:
        chat = Chat(processor, None, model, family)
    if tree.suits(config):
        return tree.TreeEngine(model, chat, options)
    return GeneralEngine(model, chat)
