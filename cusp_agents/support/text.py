"""Keeping users' and models' text as text in terminals, spreadsheets and files."""

import re

# C0 and C1 controls (but for tab and newline), bidirectional overrides and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Replace every run of white space with one space."""
    return " ".join(text.split())


def listed(names: list[str]) -> str:
    """Join names as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in "1 draw" or "2 draws"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can spell but UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def spreadsheet_cell(text: str) -> str:
    """Escape a CSV cell, so that no spreadsheet runs it and no terminal obeys it."""
    safe = printable(text)
    return (
        f"'{safe}" if safe.lstrip().startswith(("=", "+", "-", "@")) or safe[:1] == "\t" else safe
    )


def unescaped_cell(cell: str) -> str:
    """Undo the escape of `spreadsheet_cell`, for a cell that comes back."""
    return cell[1:] if spreadsheet_cell(cell[1:]) == cell else cell
