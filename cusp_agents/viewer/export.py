"""A run as one HTML file, and writing exports without harming other files."""

import gzip
import io
import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from cusp_agents.backends.images import Image
from cusp_agents.errors import InputError, RunError, StorageError
from cusp_agents.viewer.figures import comparison_of
from cusp_agents.viewer.page import load_page
from cusp_agents.viewer.source import ShownRun

_PICTURE_SIDE = 1024


def check_target(path: Path, start: str) -> None:
    """Refuse a path that holds anything but an earlier export, which begins with `start`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file")
    if not path.exists():
        return
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            if file.read(len(start)) in (b"", start.encode()):
                return
    raise InputError(f"{path} exists and is not an earlier export: remove it or name another file")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}; name another file") from error
    finally:
        with suppress(OSError):
            partial.unlink()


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


def _blocks(run: int, source: ShownRun) -> Iterator[str]:
    pictures: set[str] = set()
    for summary in source.summaries():
        item = summary.id
        try:
            page = source.question(item)
        except RunError:
            problem = {"problem": f"the trace of question {item} is damaged"}
            yield _block(run, "question", item, _packed(json.dumps(problem)))
            continue
        yield _block(run, "question", item, _packed(page.model_dump_json()))
        yield _block(run, "events", item, _packed(source.events(item).model_dump_json()))
        for digest in page.trace.question.images:
            if digest not in pictures and (image := source.run.image(digest)):
                pictures.add(digest)
                yield _block(run, "image", digest, _picture(image))
    yield _block(run, "figures", "", _packed(source.figures().model_dump_json()))
    # Last, so that it names the damage met above.
    yield _block(run, "listing", "", _packed(source.listing(follow=False).model_dump_json()))


def write_html(sources: Sequence[ShownRun], file: TextIO) -> None:
    """Write the viewer with all of these runs inside it."""
    page = load_page()
    file.write(page.head(sources[0].run.path.resolve().name, len(sources), served=False))
    for run, source in enumerate(sources):
        file.writelines(_blocks(run, source))
    if len(sources) == 2:
        comparison = comparison_of(sources[0].summaries(), sources[1].summaries())
        file.write(_block(0, "comparison", "", _packed(comparison.model_dump_json())))
    file.write(page.tail())
