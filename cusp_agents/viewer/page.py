"""The viewer as one HTML document, with its styles and scripts inside; and a notebook's fragment.

The files in `web/` are plain ES modules. They are joined into one script, imports first, because a
page opened from disk cannot import; so their top-level names must differ.
"""

import re
from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from cusp_agents.records import Trace
from cusp_agents.support.text import printable
from cusp_agents.viewer import wording

HTML_START = (
    '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
    '<meta name="generator" content="cusp-agents">\n'
)

_WEB = files("cusp_agents.viewer") / "web"
_STYLES = ("theme.css", "run.css", "question.css", "work.css")
# The script, which comes last, removes it.
_UNFINISHED = (
    '<p id="unfinished" class="empty">Opening… If this message stays, the file was cut short: '
    "export it or copy it again.</p>\n"
)
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile("^export ", re.MULTILINE)


def asset(name: str) -> str:
    """The text of a file in `web/`."""
    return (_WEB / name).read_text(encoding="utf-8")


def _joined(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    source = asset(name)
    imported = [_joined(other, seen) for other in _IMPORT.findall(source)]
    return "".join(imported) + _EXPORT.sub("", _IMPORT.sub("", source))


def _allowed(code: str) -> str:
    return f"'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'"


@dataclass(frozen=True)
class Page:
    """The document in parts, so that an export can put its data between head and tail."""

    style: str
    script: str

    def policy(self, *, served: bool) -> str:
        """A Content Security Policy that lets only our own code run, and reach only the server."""
        reach = "connect-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
        return (
            f"default-src 'none'; script-src {_allowed(self.script)}; "
            f"style-src {_allowed(self.style)}; base-uri 'none'; form-action 'none'; "
            f"require-trusted-types-for 'script'; {reach if served else 'img-src data:'}"
        )

    def head(self, title: str, runs: int, *, served: bool) -> str:
        """All up to the start of the body's data. A server sends the policy as a header."""
        policy = self.policy(served=False)
        meta = "" if served else f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        return (
            f"{HTML_START}{meta}"
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{escape(printable(title))}</title>\n"
            f'<link rel="icon" href="data:image/svg+xml;base64,{_icon()}">\n'
            f"<style>{self.style}</style>\n"
            f'<body data-runs="{runs}"{" data-served" if served else ""}>\n'
            "<noscript>This page needs JavaScript.</noscript>\n"
            f"{'' if served else _UNFINISHED}"
        )

    def tail(self) -> str:
        """The script, and the end of the document."""
        return f'<script type="module">{self.script}</script>\n</body>\n</html>\n'


def _icon() -> str:
    return b64encode(asset("icon.svg").encode()).decode()


@cache
def load_page() -> Page:
    """The viewer's styles and script."""
    return Page("".join(map(asset, _STYLES)), _joined("main.js", set()))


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
    """Render a trace for a notebook. It has no script, so it also shows in an untrusted one."""
    return _template().render(trace=trace, question=trace.question, wording=wording)
