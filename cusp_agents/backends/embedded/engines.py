"""Choosing and loading the engine for a checkpoint. A process loads each set of weights once."""

from functools import cache
from typing import Any

from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
)

from cusp_agents.backends.embedded import tree
from cusp_agents.backends.embedded.chat import Chat
from cusp_agents.backends.embedded.general import GeneralEngine
from cusp_agents.backends.embedded.hub import Checkpoint
from cusp_agents.backends.embedded.jobs import Engine
from cusp_agents.backends.embedded.loading import (
    Placement,
    load_model,
    place,
    placement_warnings,
    reading,
)
from cusp_agents.backends.embedded.options import ChatOptions
from cusp_agents.backends.embedded.processors import load_processor
from cusp_agents.errors import ModelMissing
from cusp_agents.records import ModelInfo
from cusp_agents.replies.families import Family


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
