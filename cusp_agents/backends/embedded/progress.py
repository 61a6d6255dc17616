"""Download progress on standard error: a bar in a terminal, an occasional line in a log."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(model: str, file: str) -> Any:
    """The progress class for downloading `file`. Only weights are large enough to show."""
    terminal = sys.stderr.isatty()

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(
                desc=f"Downloading {model}",
                total=total,
                initial=initial,
                unit="B",
                unit_scale=True,
                file=sys.stderr,
                mininterval=0.2 if terminal else 10,
                disable=not file.endswith(".safetensors"),
            )

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            if terminal:
                super().display(msg, pos)
            else:
                print(self, file=sys.stderr, flush=True)

    return Bar
