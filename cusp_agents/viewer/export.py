"""A run as one HTML file to send, without the servers' urls or unnamed columns of the data."""

import gzip
import io
import json
import re
from base64 import b64encode
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel

from cusp_agents.backends.images import Image
from cusp_agents.errors import InputError, RunError
from cusp_agents.records import Event, Question, Trace
from cusp_agents.store import Run, Summary
from cusp_agents.support.validation import suggest
from cusp_agents.viewer.figures import Snapshot
from cusp_agents.viewer.page import load_page
from cusp_agents.viewer.source import ShownRun, pair_of

_PICTURE_SIDE = 1024
_MOST_SELECTIONS = 100
_URL = re.compile(r"\b[a-z]+://\S+")
_MESSAGES = ("error", "reason", "notes")  # the fields of records that may name a server
_GROUP = {"trace": {"question": {"group"}}}  # a column too, which only the figures need

_WithColumns = TypeVar("_WithColumns", Question, Summary)


def _without_urls(value: Any, in_message: bool = False) -> Any:
    """Copy a record without the urls in its messages. Users' and models' text keeps its own."""
    if isinstance(value, BaseModel):
        copied = {name: _without_urls(inner, name in _MESSAGES) for name, inner in value}
        return value.model_copy(update=copied)
    if isinstance(value, list):
        return [_without_urls(inner, in_message) for inner in value]
    if isinstance(value, dict):
        return {key: _without_urls(inner) for key, inner in value.items()}
    return _URL.sub("[server]", value) if in_message and isinstance(value, str) else value


class _SharedRun(Run):
    """A run as others may see it. All of the page is derived from this, so nothing else leaks."""

    def __init__(self, path: Path, columns: Collection[str]) -> None:
        super().__init__(path)
        self._columns = columns
        self.manifest = _without_urls(self.manifest)

    def _with_named_columns(self, record: _WithColumns) -> _WithColumns:
        kept = {name: value for name, value in record.metadata.items() if name in self._columns}
        return record.model_copy(update={"metadata": kept})

    def scan(self) -> Iterator[Summary]:
        return (_without_urls(self._with_named_columns(summary)) for summary in super().scan())

    def read(self, summary: Summary) -> Trace | None:
        trace = super().read(summary)
        if trace is None:
            return None
        if trace.counterfactuals or "://" in trace.model_dump_json():  # cheaper than a copy
            trace = _without_urls(trace)
        return trace.model_copy(update={"question": self._with_named_columns(trace.question)})

    def events(self, item: str) -> list[Event]:
        return [_without_urls(event) for event in super().events(item)]


def open_for_export(paths: Sequence[Path], columns: Collection[str]) -> list[ShownRun]:
    """Open runs for `write_html`, with only these `columns` of their data."""
    summaries = (summary for path in paths for summary in Run(path).scan())
    known = sorted({name for summary in summaries for name in summary.metadata})
    for name in columns:
        if name not in known:
            raise InputError(f"the data has no column '{name}'; {suggest(name, known)}")
    return [ShownRun(path, partial(_SharedRun, columns=columns)) for path in paths]


def _block(run: int, name: str, item: str, content: str) -> str:
    # The key is hexadecimal and the content base64, so no text of a run is ever parsed as HTML.
    key = f"{run}-{name}-{item.encode().hex()}"
    return f'<script type="text/plain" id="{key}">{content}</script>\n'


def _packed(text: str) -> str:
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _picture(image: Image) -> str:
    """The image as a data URL, in WebP where that is smaller."""
    data, kind = image.data, "png"
    with suppress(OSError, KeyError):
        picture, buffer = image.open(), io.BytesIO()
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        picture.save(buffer, "WEBP", quality=85, method=2)
        if buffer.tell() < len(data):
            data, kind = buffer.getvalue(), "webp"
    return f"data:image/{kind};base64,{b64encode(data).decode()}"


def _problem(text: str) -> str:
    return _packed(json.dumps({"problem": text}))


def _figures(run: int, snapshot: Snapshot) -> Iterator[str]:
    """The figures of the whole run, and of the commonest values of the data's fields."""
    yield _block(run, "figures", "", _packed(snapshot.figures().model_dump_json()))
    distinct = dict.fromkeys(tuple(ids) for ids in snapshot.selections() if len(ids) > 1)
    selections = sorted(distinct, key=len, reverse=True)[:_MOST_SELECTIONS]
    yield _block(run, "selections", "", _packed(json.dumps(selections)))
    for place, ids in enumerate(selections):
        yield _block(run, "figures", str(place), _packed(snapshot.figures(ids).model_dump_json()))


def _blocks(run: int, source: ShownRun) -> Iterator[str]:
    pictures: set[str] = set()
    for summary in source.run.summaries():
        item = summary.id
        try:
            page = source.question(item)
        except RunError:
            yield _block(
                run, "question", item, _problem(f"the trace of question {item} is damaged")
            )
            continue
        yield _block(run, "question", item, _packed(page.model_dump_json(exclude=_GROUP)))
        yield _block(run, "events", item, _packed(source.events(item).model_dump_json()))
        for digest in page.trace.question.images:
            if digest not in pictures and (image := source.run.image(digest)):
                pictures.add(digest)
                yield _block(run, "image", digest, _picture(image))
    standing = source.standing().model_dump_json(exclude={"next_command"})  # which has a path
    yield _block(run, "standing", "", _packed(standing))
    yield from _figures(run, source.snapshot())
    # Last, so that it names the damage met above.
    yield _block(run, "listing", "", _packed(source.listing(follow=False).model_dump_json()))


def write_html(sources: Sequence[ShownRun], file: TextIO) -> None:
    """Write the viewer with all of these runs inside it."""
    page = load_page()
    file.write(page.head(sources[0].run.path.resolve().name, len(sources), served=False))
    for run, source in enumerate(sources):
        file.writelines(_blocks(run, source))
    if len(sources) == 2:
        try:
            comparison = _packed(pair_of(sources).model_dump_json())
        except (InputError, RunError) as error:  # each run can still be looked at by itself
            comparison = _problem(str(error))
        file.write(_block(0, "comparison", "", comparison))
    file.write(page.tail())
