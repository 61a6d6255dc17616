"""How grades agree with people and with a benchmark's own scorer, and how often a refusal is false.

    python -m benchmarks.grading DATA_DIR [--half tuning] [--judge nli] [--disagreements]

DATA_DIR holds pairs/nq301.jsonl and outputs/. A question is for tuning if the first byte
of the SHA-256 of its id (in NQ301, its text) is even; the others are held out, and are the default.
"""

import argparse
import asyncio
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measuring import share
from cusp_agents.consensus.opinions import read_option, read_short_answer
from cusp_agents.judges import Judge, create_judge, wrap_judge
from cusp_agents.judges.grading import settle_grades
from cusp_agents.parts.grading import grade
from cusp_agents.records import Question


@dataclass(frozen=True)
class Labelled:
    """A reply, and whether the source accepts it."""

    question: Question
    reply: str
    accepted: bool

    @property
    def answer(self) -> str | None:
        """What a run would store as the answer."""
        return read_short_answer(self.reply, self.question.text).claim


def half_of(key: object) -> str:
    """The half to which a hash assigns a question."""
    return "held-out" if hashlib.sha256(str(key).encode()).digest()[0] % 2 else "tuning"


def rows(path: Path, half: str, key: str = "id") -> Iterator[dict[str, Any]]:
    """The rows of one half of a file."""
    every = map(json.loads, path.read_bytes().splitlines())
    return (row for row in every if half_of(row[key]) == half)


def nq301(folder: Path, half: str) -> Iterator[Labelled]:
    """Answers that people judged."""
    for row in rows(folder / "pairs/nq301.jsonl", half, "question"):
        first, *others = row["gold"]
        question = Question(id=str(row["id"]), text=row["question"], answer=first, accepted=others)
        yield Labelled(question, row["reply"], bool(row["acceptable"]))


def mathvista(folder: Path, half: str) -> Iterator[Labelled]:
    """Free-form replies that MathVista's scorer judged, after GPT-4 had extracted their answers."""
    for row in rows(folder / "outputs/mathvista_testmini.jsonl", half):
        if not row.get("choices"):
            given = {key: row[key] for key in ("unit", "precision")}
            question = Question(id="", text=row["question"], answer=row["answer"], metadata=given)
            for model, reply in row["responses"].items():
                yield Labelled(question, reply or "", row["correct"][model])


async def report(name: str, pairs: list[Labelled], judge: Judge | None, verbose: bool) -> None:
    """Print how our grades compare with the source's."""
    grades = []
    for pair in pairs:
        question, answer = pair.question, pair.answer
        if judge and answer:
            question = await settle_grades(question, [answer], judge)
        grades.append((pair.accepted, right := grade(question, choice=None, value=answer)))
        if verbose and right != pair.accepted:
            golds = [question.answer, *question.accepted]
            print(f"    source={pair.accepted} {golds} read={str(answer)[:200]!r}")
    summarize(name, grades)


def words_of(text: str) -> list[str]:
    """Split `text` into lower-case words, without articles."""
    return [word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the")]


def exact_match(pair: Labelled) -> bool:
    """The usual baseline: the reply is a gold, but for case, punctuation and an article."""
    golds = [str(pair.question.answer), *pair.question.accepted]
    return words_of(pair.reply) in map(words_of, golds)


def summarize(name: str, grades: Sequence[tuple[bool, bool | None]]) -> None:
    """Print the agreement of (the source's grade, ours) pairs."""
    print(f"{name}: agreement {share(sum(a == b for a, b in grades), len(grades))}")
    for accepted, label in ((True, "accepted"), (False, "rejected")):
        ours = [bool(right) for theirs, right in grades if theirs == accepted]
        print(f"  passed, of those {label}: {share(sum(ours), len(ours))}")


def refusals(folder: Path, half: str, verbose: bool) -> None:
    """Print how many recorded replies count as refusals."""
    total, refused = 0, []
    for path in sorted((folder / "outputs").glob("*.jsonl")):
        for row in rows(path, half):
            for reply in filter(None, row["responses"].values()):
                choices = row.get("choices")
                sample = read_option(reply, choices) if choices else read_short_answer(reply)
                total += 1
                refused += [reply] * (sample.status == "refused")
    print(f"refusals: {share(len(refused), total)}")
    for reply in sorted(set(refused)) if verbose else ():
        print(f"    {reply!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--judge", help="grade NQ301 with this kind of judge as well")
    parser.add_argument("--disagreements", action="store_true", help="print each of them")
    parser.add_argument("--refusals", action="store_true", help="print each refusal")
    arguments = parser.parse_args()
    folder, half, verbose = arguments.folder, arguments.half, arguments.disagreements
    people = list(nq301(folder, half))
    # The disagreements of the rows whose id hashes to "tuning" were on screen once during tuning.
    unseen = [pair for pair in people if half_of(pair.question.id) == half == "held-out"]
    summarize("NQ301, exact match", [(pair.accepted, exact_match(pair)) for pair in people])
    for kind in dict.fromkeys([None, arguments.judge]):
        judge = wrap_judge(create_judge(kind)) if kind else None
        asyncio.run(report(f"NQ301, {kind or 'rules'}", people, judge, verbose))
        if unseen:
            asyncio.run(report("  its rows never seen", unseen, judge, False))
    asyncio.run(report("MathVista, rules", list(mathvista(folder, half)), None, verbose))
    refusals(folder, half, arguments.refusals)


if __name__ == "__main__":
    main()
