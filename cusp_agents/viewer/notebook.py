"""A trace as HTML for a notebook. It has no script, so it also shows in an untrusted one."""

from functools import cache

from jinja2 import Environment, StrictUndefined, Template

from cusp_agents.records import Trace
from cusp_agents.support.text import printable
from cusp_agents.viewer import wording
from cusp_agents.viewer.page import asset


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) else value


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.from_string(asset("notebook.html"))


def trace_html(trace: Trace) -> str:
    """The question, its rounds side by side and its answer, as a fragment of HTML."""
    return _template().render(trace=trace, question=trace.question, wording=wording)
