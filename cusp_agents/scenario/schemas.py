"""The setting `output_schema`, from whatever way it is given."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from cusp_agents import limits
from cusp_agents.errors import InputError, LimitError
from cusp_agents.support.plugins import load_object

Schema = type[BaseModel] | Mapping[str, Any] | str | Path


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(limits.TEXT_CHARS + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is not UTF-8"
        raise InputError(
            f"cannot read the schema {path} ({cause}): name a JSON file, or file.py:Model"
        ) from None


def schema_text(given: object) -> str:
    """Check a pydantic model, a JSON schema, its file or "file.py:Model", and return its JSON."""
    from cusp_agents.parts.schemas import shape_of

    if isinstance(given, str | Path) and not str(given).lstrip().startswith("{"):
        names_code = ":" in Path(given).name and not Path(given).is_file()
        given = load_object(str(given)) if names_code else _read(Path(given))
    if isinstance(given, type) and issubclass(given, BaseModel):
        given = given.model_json_schema()
    try:
        text = given if isinstance(given, str) else json.dumps(given)
    except (TypeError, ValueError, RecursionError):
        raise InputError("the schema is no pydantic model and no JSON: give one of those") from None
    if len(text) > limits.TEXT_CHARS:
        raise LimitError(f"the schema is over {limits.TEXT_CHARS:,} characters: shorten it")
    return json.dumps(shape_of(text).checker.schema, ensure_ascii=False)


# Stored whole, so that a run does not depend on the file.
SchemaSetting = Annotated[
    str | None, BeforeValidator(lambda given: None if given is None else schema_text(given))
]
