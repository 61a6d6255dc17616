"""How `read_choice` does on recorded replies, and how its time grows on hostile ones.

    python -m benchmarks.read_choice DATA_DIR [--half tuning] [--disagreements] [--unread]

DATA_DIR holds the recorded answers as JSON Lines, with `choices`, `responses` and `extracted`.
The questions on odd lines are for tuning; the others are held out, and are the default.
"""

import argparse
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.measuring import share
from cusp_agents.replies import LETTERS, read_choice

# The files whose scorer's output is compared, and those with replies alone.
COMPARED = ("scienceqa_test", "mmmu_pro_standard10", "mmmu_pro_vision")
FILES = (*COMPARED, "scienceqa_img_4vlms", "mmmu_val", "mathvista_testmini")

# What counts as an explicit answer. It shares nothing with `read_choice`.
_EXPLICIT = re.compile(r"\A\W*([A-Z])(?:[.):]|\W*\Z)|(?i:answer\W*(?:is|:))\W*([A-Z])\b")

HOSTILE = ("A ", "(B) or ", "Answer: ", "answer to ", "not oak, ", "\\boxed{", "<think>", " ", "1,")


@dataclass(frozen=True)
class Reply:
    """A recorded reply, with the source's reading and ours."""

    id: str
    model: str
    text: str
    choices: list[str]
    extracted: int | None
    read: int | None

    @property
    def explicit(self) -> bool:
        """Whether it opens with an option's letter, or has one after "answer is" or "answer:"."""
        letters = (found[1] or found[2] for found in _EXPLICIT.finditer(self.text))
        return any(letter in LETTERS[: len(self.choices)] for letter in letters)


def replies(folder: Path, name: str, half: str) -> Iterator[Reply]:
    """The replies to the multiple-choice questions in one half of a file."""
    numbered_from: Literal[0] | None = 0 if name == "scienceqa_img_4vlms" else None
    lines = (folder / f"{name}.jsonl").read_bytes().splitlines()
    for row in map(json.loads, lines[half != "tuning" :: 2]):
        if not (choices := row.get("choices")):
            continue
        for model, text in row["responses"].items():
            source = row["extracted"].get(model) if name in COMPARED else None
            extracted = LETTERS.find(source) if isinstance(source, str) else source
            read = read_choice(text or "", choices, numbered_from=numbered_from)
            yield Reply(row["id"], model, text or "", choices, extracted, read)


def growth(piece: str) -> float:
    """The time to read 200,000 characters of `piece`, over the time for a tenth of that."""
    seconds = []
    for length in (20_000, 200_000):
        reply = "x" + piece * (length // len(piece)) + "x"
        start = time.process_time()
        read_choice(reply, ["moss", "fern", "pine", "oak", "1"])
        seconds.append(time.process_time() - start)
    return seconds[1] / seconds[0]


def _show(reply: Reply) -> None:
    text = reply.text if len(reply.text) < 260 else f"{reply.text[:90]} ... {reply.text[-170:]}"
    options = [choice[:30] for choice in reply.choices]
    print(f"    {reply.id} source={reply.extracted} ours={reply.read} {text!r} {options}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--disagreements", action="store_true", help="print each of them")
    parser.add_argument("--unread", action="store_true", help="print each unread reply")
    arguments = parser.parse_args()

    explicit: list[Reply] = []
    for name in FILES:
        by_model = defaultdict(list)
        for reply in replies(arguments.folder, name, arguments.half):
            by_model[reply.model].append(reply)
        for model, own in by_model.items():
            unread = [reply for reply in own if reply.read is None]
            empty = sum(not reply.text.strip() for reply in own)
            print(f"{name} {model}: unread {share(len(unread), len(own))}, {empty} empty")
            for reply in unread if arguments.unread else ():
                _show(reply)
            if name in COMPARED:
                compared = [reply for reply in own if reply.explicit]
                differing = [reply for reply in compared if reply.read != reply.extracted]
                print(f"  agreement {share(len(compared) - len(differing), len(compared))}")
                for reply in differing if arguments.disagreements else ():
                    _show(reply)
                explicit += compared
    agreeing = sum(reply.read == reply.extracted for reply in explicit)
    print(f"agreement on all explicit replies: {share(agreeing, len(explicit))}")
    print("time for ten times the length (linear is 10, quadratic 100):")
    for piece in HOSTILE:
        print(f"  {piece!r}: {growth(piece):.1f}")


if __name__ == "__main__":
    main()
