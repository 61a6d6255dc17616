"""A data set's first question as it was read, for the user to check before a run."""

from pathlib import Path
from string import ascii_uppercase

from cusp_agents.backends.images import prepare_image
from cusp_agents.datasets.base import Dataset
from cusp_agents.errors import InputError
from cusp_agents.support.text import one_line

_SHOWN_CHARS = 300


def first_question(dataset: Dataset) -> str:
    """Indented lines, each after a line break: one for each part that the question has."""
    item = next(iter(dataset))
    question, answer = item.question, item.question.answer
    options = [f"{a}. {text}" for a, text in zip(ascii_uppercase, question.choices, strict=False)]
    parts = [("first id", question.id), ("question", question.text), ("hint", question.hint)]
    parts += [("option", option) for option in options]
    parts.append(("answer", options[answer] if isinstance(answer, int) else answer or "(none)"))
    for source in item.images:
        try:
            width, height = prepare_image(source).open().size
            name = source if isinstance(source, Path) else "in the row"
            parts.append(("image", f"{name}, {width} × {height}"))
        except InputError as error:
            parts.append(("problem", str(error)))
    parts += [("group", question.group or ""), ("problem", item.error or "")]
    parts.append(("other fields", ", ".join(question.metadata)))
    shown = ((name, one_line(text)) for name, text in parts if text)
    return "".join(
        f"\n    {name}: {text[:_SHOWN_CHARS]}{'…' * (len(text) > _SHOWN_CHARS)}"
        for name, text in shown
    )
