"""Prompt templates. Text from users and models is only ever a value, never part of a template."""

import json
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

from jinja2 import DictLoader, StrictUndefined, TemplateError
from jinja2.meta import find_referenced_templates
from jinja2.sandbox import SandboxedEnvironment

from cusp_agents.errors import ScenarioError
from cusp_agents.replies import LETTERS
from cusp_agents.scenario.loading import shipped
from cusp_agents.scenario.model_specs import Profile
from cusp_agents.support.validation import suggest


@dataclass(frozen=True)
class Prompt:
    """A rendered template, with what it set. With `fields`, the reply is a JSON object of them."""

    text: str
    system: str = ""
    reply_start: str = ""
    one_sentence: bool = False
    fields: tuple[str, ...] = ()


def _read_templates(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        raise ScenarioError(f"prompts: {folder} is not a folder; name one that holds .jinja files")
    sources = {}
    for path in sorted(folder.glob("*.jinja")):
        try:
            sources[path.name] = path.read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise ScenarioError(f"cannot read the prompt {path} as UTF-8: {error}") from None
    return sources


class Prompts:
    """The templates of a profile, each replaced by the file of the same name in `folder`.

    Attributes:
        hashes: The SHA-256 of each template.
    """

    def __init__(self, folder: str | Path | None = None, profile: Profile = "capable") -> None:
        self.profile = profile
        self._sources = sources = _read_templates(shipped("prompts") / profile)
        for name, source in (_read_templates(Path(folder)) if folder else {}).items():
            if name not in sources:
                raise ScenarioError(f"{folder}: '{name}' is no prompt; {suggest(name, sources)}")
            sources[name] = source
        self.hashes = {name: sha256(text.encode()).hexdigest() for name, text in sources.items()}
        self._environment = SandboxedEnvironment(
            loader=DictLoader(sources),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.globals |= {"letters": LETTERS, "exact": False, "again": False}
        self._environment.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
        for name in sources:
            try:
                self._environment.get_template(name)
            except TemplateError as error:
                raise ScenarioError(f"the prompt {name} is not valid Jinja: {error}") from None

    def hashes_of(self, name: str) -> dict[str, str]:
        """Return the SHA-256 of the template `name`.jinja, and of each that it includes."""
        found: dict[str, str] = {}
        waiting = [f"{name}.jinja"]
        while waiting:
            if (file := waiting.pop()) in self.hashes and file not in found:
                found[file] = self.hashes[file]
                parts = find_referenced_templates(self._environment.parse(self._sources[file]))
                waiting += [each for part in parts for each in ([part] if part else self.hashes)]
        return found

    def render(self, name: str, **values: object) -> Prompt:
        """Fill the template `name`.jinja."""
        try:
            module = self._environment.get_template(f"{name}.jinja").make_module(values)
        except TemplateError as error:
            raise ScenarioError(f"the prompt {name}.jinja cannot be filled: {error}") from None
        return Prompt(
            text=str(module).strip(),
            system=str(getattr(module, "system", "")).strip(),
            reply_start=str(getattr(module, "reply_start", "")),
            one_sentence=bool(getattr(module, "one_sentence", False)),
            fields=tuple(getattr(module, "fields", ())),
        )
