"""Questions as LLaVA's conversations, such as its ScienceQA file."""

import re
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.json_rows import json_entries
from cusp_agents.datasets.json_values import json_document
from cusp_agents.scenario.specs import DataSpec

_CLOSING = re.compile(r"\nAnswer with the option's letter[^\n]*$")


def read_llava(path: Path, spec: DataSpec) -> Source:
    """The first turn of each conversation is the question, and the second its answer."""
    notes: list[str] = []
    rows = [_row(row) for row in json_entries(path, json_document(path, spec.encoding, notes))]
    folders = (f"images/{spec.split}", "images", "")
    return Source([path], lambda: iter(rows), path.parent, folders, notes=notes)


def _row(row: Row) -> Row:
    fields = dict(row.fields)
    turns = fields.pop("conversations", None)
    texts = (
        [t.get("value") for t in turns if isinstance(t, dict)] if isinstance(turns, list) else []
    )
    if row.problem or not texts or not isinstance(texts[0], str):
        return replace(row, problem=row.problem or "the entry has no conversation: add one")
    prompt = _CLOSING.sub("", texts[0].replace("\r\n", "\n").replace("<image>", "").strip())
    text, choices = _split_choices(prompt)
    hint = ""
    if text.startswith("Context: ") and "\n" in text:
        # Nothing marks where the context ends, so the question is taken to be the last line.
        hint, _, text = text.removeprefix("Context: ").rpartition("\n")
    answer = texts[1] if len(texts) > 1 else None
    parts = {"question": text, "hint": hint, "choices": choices, "answer": answer}
    return replace(row, fields=fields | parts)


def _split_choices(prompt: str) -> tuple[str, list[str]]:
    text, _, rest = prompt.rpartition("\nA. ")
    choices = []
    for letter in ascii_uppercase[1:]:
        choice, found, rest = rest.partition(f"\n{letter}. ")
        choices.append(choice)
        if not found:
            break
    return (text, choices) if text and len(choices) > 1 else (prompt, [])
