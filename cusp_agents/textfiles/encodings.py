"""Finding a file's encoding."""

import codecs
import io
import re

from cusp_agents import limits
from cusp_agents.errors import DataError

_MARKS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive: save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it",
    b"PAR1": "a Parquet file, not text",
    b"\x89PNG": "an image, not text",
    b"\xff\xd8\xff": "an image, not text",
    b"%PDF-": "a PDF document, not text",
    b"version https://git-lfs": "a Git LFS pointer: fetch the file with git lfs pull",
}
_CODE_PAGES = [*(f"cp{number}" for number in range(1250, 1259)), "cp874"]
_CODE_PAGES += ["cp932", "gb18030", "cp949", "cp950"]
_SAMPLE_BYTES = 2**16
_HIGH_WORD = re.compile(rb"[\x80-\xff][\x21-\x7e\x80-\xff]{0,200}")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


def find_encoding(
    file: io.BufferedReader, name: str, stated: str | None = None
) -> tuple[str, str | None]:
    """The encoding of `file`, and a note for the user if that is a guess.

    A byte-order mark outranks `stated`. A pipe cannot be searched, so it is taken as UTF-8.
    """
    head = file.peek(512)[:512]
    stated = _checked(stated)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding, None
    for signature, kind in _NOT_TEXT.items():
        if head.startswith(signature):
            raise DataError(f"{name} is {kind}")
    if stated and stated not in ("utf-16", "utf-32"):
        return stated, None
    if wide := _wide_encoding(head):
        return wide, None
    if stated:
        return f"{stated}-le", None
    sample = _beyond_ascii(file) if file.seekable() else b""
    text = sample.decode("utf-8", "replace")
    damaged = text.count("\ufffd") - sample.count("\ufffd".encode())
    if 2 * damaged <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8", None
    guess = _code_page(sample)
    shown = next(_HIGH_WORD.finditer(sample))[0][:20].decode(guess, "replace")
    return guess, (
        f"{name} is not UTF-8 and was read as {guess}, which gives {shown!r}; "
        "if that is wrong, save it as UTF-8 or name its encoding"
    )


def _checked(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise DataError(f"unknown encoding {encoding!r}; use one such as utf-8 or cp1252") from None
    return codecs.lookup(encoding).name


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32 without a mark, known by the zero bytes of its ASCII characters."""
    if len(head) < 4:
        return None
    zeros = tuple(2 * head[start::4].count(0) > len(head[start::4]) for start in range(4))
    patterns: dict[tuple[bool, ...], str] = {
        (False, True, False, True): "utf-16-le",
        (True, False, True, False): "utf-16-be",
        (False, True, True, True): "utf-32-le",
        (True, True, True, False): "utf-32-be",
    }
    return patterns.get(zeros)


def _beyond_ascii(file: io.BufferedReader) -> bytes:
    """The first lines that are not plain ASCII, however far into the file they are."""
    start = file.tell()
    sample = b""
    unbroken = 0
    while len(sample) < _SAMPLE_BYTES and (chunk := file.read(_SAMPLE_BYTES)):
        chunk += file.readline(_SAMPLE_BYTES)
        unbroken = 0 if b"\n" in chunk or b"\r" in chunk else unbroken + len(chunk)
        if unbroken > limits.SKIPPED_LINE_BYTES:  # no reader goes past such a line
            break
        if not chunk.isascii():
            sample += b"".join(line for line in chunk.splitlines(True) if not line.isascii())
    file.seek(start)
    return sample


def _code_page(sample: bytes) -> str:
    """Western text has its accents and signs one or two at a time; other scripts come in runs."""
    runs = [len(run) for run in _HIGH_RUN.findall(sample)]
    if sum(runs) < 1.5 * len(runs) and "\ufffd" not in sample.decode("cp1252", "replace"):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(b" ".join(_HIGH_WORD.findall(sample)), cp_isolation=_CODE_PAGES).best()
    return best.encoding if best else "cp1252"
