"""Being removed: import from the modules below."""

# ruff: noqa: F401
from cusp_agents.parts.matching import compare_fields, is_prose, marks_of
from cusp_agents.parts.matching import pair_items as partners
from cusp_agents.parts.objects import (
    ABSENT,
    LOST,
    Json,
    as_json,
    json_object,
    outline,
    read_object,
)
from cusp_agents.parts.objects import bounded_json as checked
from cusp_agents.parts.objects import field_kind as kind_of
from cusp_agents.parts.objects import field_name as place
from cusp_agents.parts.objects import in_words as shown


def alike(a: object, b: object) -> bool:
    """Tell whether two fields are the same."""
    return compare_fields(a, b).value == "same"
