"""The small JSON files that state their format's version: fits, gates and answer sets."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ValidationError

from cusp_agents import limits
from cusp_agents.errors import ScenarioError
from cusp_agents.support.outputs import check_output, replacing
from cusp_agents.support.validation import describe


class _Header(BaseModel):
    format_version: int


class VersionedFile(BaseModel):
    """A model that is kept as one JSON file. Its `format_version` defaults to the latest.

    Attributes:
        kind: What messages call the file, as in "gate".
        made_by: The command that makes one.
    """

    kind: ClassVar[str]
    made_by: ClassVar[str]

    @classmethod
    def load(cls, source: Self | str | Path) -> Self:
        """Read the file at a path. An instance is returned as it is."""
        if not isinstance(source, str | Path):
            return source
        remedy = f"make one with `{cls.made_by}`"
        try:
            with Path(source).open("rb") as file:
                data = file.read(limits.DOCUMENT_BYTES).removeprefix(b"\xef\xbb\xbf")
            version = _Header.model_validate_json(data).format_version
            if version <= cls.model_fields["format_version"].default:
                return cls.model_validate(cls.migrate(json.loads(data)))
        except OSError as error:
            raise ScenarioError(
                f"cannot read the {cls.kind} {source} ({error.strerror}): {remedy}"
            ) from None
        except ValidationError as error:
            cause = describe(error).partition(";")[0]
            raise ScenarioError(f"{source} is not a {cls.kind} ({cause}): {remedy}") from None
        raise ScenarioError(f"{source} is from a later release: upgrade cusp-agents")

    @classmethod
    def migrate(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Bring what an earlier release stored up to date."""
        return values

    @classmethod
    def check_output(cls, path: str | Path) -> None:
        """Refuse a path that holds anything but a file of this kind."""
        check_output(Path(path), cls.kind, cls._is_stored_at)

    @classmethod
    def _is_stored_at(cls, path: Path) -> bool:
        try:
            cls.load(path)
        except ScenarioError:
            return False
        return True

    def save(self, path: str | Path) -> None:
        """Write the file. It replaces an earlier one of its kind, and nothing else."""
        self.check_output(path)
        with replacing(Path(path)) as file:
            file.write(f"{self.model_dump_json(indent=2)}\n")
