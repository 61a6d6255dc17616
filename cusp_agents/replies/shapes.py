"""Being removed: import from the modules below."""

from cusp_agents.parts.schemas import ANY_OBJECT, UnfitError, ValueShape, shape_of, strict_schema

__all__ = ["ANY_OBJECT", "UnfitError", "ValueShape", "shape_of", "strict_schema"]
