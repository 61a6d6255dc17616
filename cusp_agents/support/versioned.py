"""Reading the small JSON files that state their format's version."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from cusp_agents import limits
from cusp_agents.errors import ScenarioError
from cusp_agents.support.validation import Model, describe


class _Versioned(BaseModel):
    format_version: int


def read_versioned(model: type[Model], path: str | Path, kind: str, remedy: str) -> Model:
    """The file at `path`, which should be `kind`, as in "a fit"."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(limits.DOCUMENT_BYTES).removeprefix(b"\xef\xbb\xbf")
        version = _Versioned.model_validate_json(data).format_version
        if version <= model.model_fields["format_version"].default:
            return model.model_validate_json(data)
    except OSError as error:
        raise ScenarioError(f"cannot read {path} ({error.strerror}): {remedy}") from None
    except ValidationError as error:
        cause = describe(error).partition(";")[0]
        raise ScenarioError(f"{path} is not {kind} ({cause}): {remedy}") from None
    raise ScenarioError(f"{path} is from a later release: upgrade cusp-agents")
