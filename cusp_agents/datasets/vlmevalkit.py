"""VLMEvalKit's tables: an `index`, and an `image` that is base64 or another row's index."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice

from cusp_agents.backends.image_sources import is_inline
from cusp_agents.datasets.base import Row
from cusp_agents.datasets.fields import NAMES

Rows = Callable[[], Iterator[Row]]


def is_vlmevalkit(rows: Rows) -> bool:
    """Whether the first rows have an index, and an image in bare base64."""
    cells = (_cell(row, "image") for row in islice(rows(), 50) if "index" in row.fields)
    return any(is_inline(cell.lstrip("['\" ")) and "data:" not in cell[:9] for cell in cells)


def linked(rows: Rows) -> Iterator[Row]:
    """The rows by their index, each with its own image. Those that share one form a group."""
    wanted = {cell for row in rows() if len(cell := _cell(row, "image")) <= 64} - {""}
    # SQLite's nameless database spills to a temporary file, so the images need not fit in memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as images:
        images.execute("CREATE TABLE images (id TEXT PRIMARY KEY, image TEXT)")
        for row in rows() if wanted else ():
            if (index := _cell(row, "index")) in wanted:
                pair = (index, _cell(row, "image"))
                images.execute("INSERT OR IGNORE INTO images VALUES (?, ?)", pair)
        for row in rows():
            fields, index, image = dict(row.fields), _cell(row, "index"), _cell(row, "image")
            if fields.keys().isdisjoint(NAMES["id"]):
                fields["id"] = index
            owner = image if image in wanted else index
            if found := images.execute(
                "SELECT image FROM images WHERE id = ?", (owner,)
            ).fetchone():
                fields = {"group": owner} | fields | {"image": found[0]}
            yield replace(row, fields=fields)


def _cell(row: Row, name: str) -> str:
    text = "" if row.problem else str(row.fields.get(name, ""))
    return text.strip().removesuffix(".0")
