"""The tables of a scenario that say where questions and pictures come from."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator

from cusp_agents import limits
from cusp_agents.support.validation import NotInIdentity, Settings

AnswerFormat = Literal["auto", "letter", "text", "index0", "index1", "object"]
Part = Literal["id", "question", "choices", "hint", "answer", "image", "group"]


class DataSpec(Settings):
    """Which questions to run."""

    path: Annotated[str | None, NotInIdentity] = None
    format: str = "auto"
    split: str = "test"
    config: str | None = None  # of a Hugging Face data set that has several
    sheet: str | None = None  # of a workbook
    columns: dict[Part, str | list[str]] = {}  # the data's own names for the parts of a question
    question: str | None = Field(None, min_length=1, max_length=limits.TEXT_CHARS)  # and `choices`,
    choices: list[str] | None = Field(None, min_length=2)  # for the rows that have none
    text_only: Literal["skip", "keep"] = "skip"
    sample: int | None = Field(None, ge=1)  # a random subset of this size
    seed: int = 0
    answer_format: AnswerFormat = "auto"
    encoding: str | None = None
    allow_outside: Annotated[bool, NotInIdentity] = (
        False  # let image paths leave the data file's folder
    )
    max_image_side: int = Field(1536, ge=16, le=8192)

    @field_validator("columns")
    @classmethod
    def _one_column_each(cls, columns: dict[Part, str | list[str]]) -> dict[Part, str | list[str]]:
        for part, names in columns.items():
            if part not in ("choices", "image") and isinstance(names, list) and len(names) > 1:
                raise ValueError(f"{part} takes one column; only choices and image take several")
        return columns

    def at(self, path: str | Path | None) -> Self:
        """These settings for the data in `path`, if one is given."""
        return self.model_copy(update={"path": str(path)}) if path else self


class ImagesSpec(Settings):
    """Where the pictures that are sent to a graph may come from. A host may hold a `*`."""

    folder: str | None = None
    hosts: list[str] = []
    private_hosts: list[str] = []  # which may have an address that is not public
    max_bytes: int = Field(20 * 2**20, ge=1, le=limits.IMAGE_BYTES)  # of a download
    timeout: float = Field(10, gt=0)
