"""Being removed: import from the modules below."""

from cusp_agents.replies.json_fields import field_in, object_in, opens_object

__all__ = ["field_in", "object_in", "opens_object"]
