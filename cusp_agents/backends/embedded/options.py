"""The options of models that run in this process."""

from importlib.util import find_spec
from typing import Literal

from pydantic import Field, field_validator

from cusp_agents.errors import MissingExtra
from cusp_agents.scenario.model_specs import EMBEDDED_PRECISION
from cusp_agents.support.validation import Settings

Precision = Literal["auto", "full", "half", "int8", "native"]


class LoadOptions(Settings):
    """Which weights to load, and how. The local judges take these too.

    On a CPU, "auto" rounds the weights to float16, and "int8" applies only to the judges and to
    SmolVLM's encoder of pictures.
    """

    device: str = "auto"
    precision: Precision = "auto"
    revision: str | None = Field(None, min_length=1)

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        numbered = device.startswith("cuda:") and device.removeprefix("cuda:").isdecimal()
        if device not in ("auto", "cpu", "cuda", "mps") and not numbered:
            raise ValueError("use auto, cpu, cuda, cuda:N or mps")
        return device


class ChatOptions(LoadOptions):
    """The options of the embedded backend."""

    precision: Precision = EMBEDDED_PRECISION
    split_images: bool = False
    cache_mb: int = Field(512, ge=0)  # for the keys and values of earlier prompts
    batch_requests: int = Field(16, ge=1, le=1024)  # decoded together


def require_local(purpose: str) -> None:
    """Raise `MissingExtra` unless torch and transformers are installed. Imports neither."""
    if not all(find_spec(name) for name in ("torch", "transformers")):
        raise MissingExtra("local", purpose)
