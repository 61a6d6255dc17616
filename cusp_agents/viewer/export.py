"""A run as one HTML file."""

import gzip
import io
import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TextIO

from cusp_agents.backends.images import Image
from cusp_agents.errors import InputError, RunError
from cusp_agents.viewer.figures import Snapshot
from cusp_agents.viewer.page import load_page
from cusp_agents.viewer.source import ShownRun, pair_of

_PICTURE_SIDE = 1024
_MOST_SELECTIONS = 100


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
        yield _block(run, "question", item, _packed(page.model_dump_json()))
        yield _block(run, "events", item, _packed(source.events(item).model_dump_json()))
        for digest in page.trace.question.images:
            if digest not in pictures and (image := source.run.image(digest)):
                pictures.add(digest)
                yield _block(run, "image", digest, _picture(image))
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
