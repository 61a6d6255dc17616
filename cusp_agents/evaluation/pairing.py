"""Finding the questions that runs share, by their content. An id alone proves nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cusp_agents.calibration.seen import seen_by_fit
from cusp_agents.errors import InputError
from cusp_agents.evaluation.items import Items, Outcome
from cusp_agents.evaluation.labelling import gold_text
from cusp_agents.evaluation.reading import Progress, read, silent
from cusp_agents.evaluation.resampling import Resamples
from cusp_agents.records import Trace
from cusp_agents.signals import team_trace
from cusp_agents.store import Run
from cusp_agents.store.independence import content_key


def _agree(ours: object, theirs: object) -> bool:
    """Whether two runs say the same of a part of a question, if both know it."""
    return not (ours and theirs) or ours == theirs


@dataclass(frozen=True, slots=True)
class Posed:
    """One question of one run: what it is known by, and what became of it."""

    id: str
    text: str  # its start
    wording: str  # a hash of the text, the hint and the options; empty without a text
    options: tuple[str, ...]
    images: tuple[str, ...]
    image_names: tuple[str, ...]
    gold: str | None
    answer: str | None
    outcome: Outcome

    @classmethod
    def of(cls, trace: Trace, *, pictures: bool) -> "Posed":
        question, answer = trace.question, team_trace(trace).answer
        worded = question.model_copy(update={"images": [], "image_names": []})
        return cls(
            id=question.id,
            text=question.text[:200],
            wording=content_key(worded) if question.text.strip() else "",
            options=tuple(sorted(question.choices)),
            images=tuple(question.images) if pictures else (),
            image_names=tuple(question.image_names),
            gold=gold_text(question),
            answer=answer.value if answer else None,
            outcome=Outcome.of(trace),
        )

    @property
    def content(self) -> tuple[object, ...]:
        """All that was asked; empty if there is neither a text nor a picture to go by."""
        known = self.wording, self.images, self.image_names
        return (*known, () if self.wording else self.options) if any(known) else ()

    def could_be(self, other: "Posed") -> bool:
        """Whether nothing that both runs know of the question tells the two apart."""
        worded = self.wording and other.wording
        return (
            _agree(self.wording, other.wording)
            and (bool(worded) or _agree(self.options, other.options))
            and _agree(self.images, other.images)
            and _agree(self.image_names, other.image_names)
        )

    def has_gold_of(self, other: "Posed") -> bool:
        return _agree(*((each.gold or "").casefold() for each in (self, other)))


def _by_content(questions: list[Posed]) -> dict[object, list[int]]:
    found: dict[object, list[int]] = defaultdict(list)
    for index, question in enumerate(questions):
        if question.content:
            found[question.content].append(index)
    return found


def _matches(ours: list[Posed], theirs: list[Posed]) -> dict[int, int]:
    """Pairs of places: those that keep their id, then those that only content shows to be one."""
    places = {question.id: index for index, question in enumerate(theirs)}
    pairs = {
        index: places[question.id]
        for index, question in enumerate(ours)
        if question.id in places and question.could_be(theirs[places[question.id]])
    }
    taken, others = set(pairs.values()), _by_content(theirs)
    for content, alike in _by_content(ours).items():
        there, first = others.get(content, []), ours[alike[0]]
        # One text on several rows may be about pictures that the runs did not see.
        if first.images or first.image_names or len(alike) == len(there) == 1:
            free = (index for index in there if index not in taken)
            pairs.update(zip([index for index in alike if index not in pairs], free, strict=False))
    return pairs


def _image_side(run: Run) -> object:
    data = run.manifest.setting("data")
    return data.get("max_image_side") if isinstance(data, dict) else None


def _read(run: Run, pictures: bool, progress: Progress) -> tuple[list[Posed], list[str]]:
    asked: list[Posed] = []
    return asked, read(run, lambda t: asked.append(Posed.of(t, pictures=pictures)), progress)


class Paired:
    """The questions that all of `runs` have, in the order of the first one's ids.

    Attributes:
        asked: For each run, those questions.
        items: The same as arrays.
    """

    def __init__(self, runs: Sequence[Run], progress: Progress = silent) -> None:
        self.runs = runs
        # A run stores its pictures as they were scaled, so other sizes have other hashes.
        self._pictures = len({side for run in runs if (side := _image_side(run))}) < 2
        each, groups = zip(*(_read(run, self._pictures, progress) for run in runs), strict=True)
        matches = [_matches(each[0], theirs) for theirs in each[1:]]
        rows = [
            (index, *(found[index] for found in matches))
            for index in range(len(each[0]))
            if all(index in found for found in matches)
        ]
        ids = {question.id: index for index, question in enumerate(each[0])}
        self._clashes = {
            question.id
            for theirs in each[1:]
            for question in theirs
            if question.id in ids and not question.could_be(each[0][ids[question.id]])
        }
        shared = [[asked[index] for asked, index in zip(each, row, strict=True)] for row in rows]
        agreed = [all(a.has_gold_of(b) for a in same for b in same) for same in shared]
        self._other_golds = agreed.count(False)
        rows = [row for row, kept in zip(rows, agreed, strict=True) if kept]
        if not rows:
            names = " and ".join(str(run.path) for run in runs)
            same = " with the same gold" * bool(self._other_golds)
            raise InputError(f"{names} share no question{same}: compare runs of the same data")
        self.asked = [[asked[row[run]] for row in rows] for run, asked in enumerate(each)]
        self.items = [Items([question.outcome for question in asked]) for asked in self.asked]
        grouped = ([labels[row[run]] for row in rows] for run, labels in enumerate(groups))
        self._groups: list[str] = min(grouped, key=lambda labels: len(set(labels)))

    def resamples(self, resamples: int, seed: int) -> Resamples:
        """Resamples by the groups of the run that finds the fewest independent questions."""
        return Resamples(len(self._groups), resamples, seed, self._groups)

    def notes(self) -> Iterator[str]:
        """What was left out, and what was paired in a way that a reader might not expect."""
        shared = len(self._groups) + self._other_golds
        if only := [
            f"{len(run) - shared:,} of {run.path}" for run in self.runs if len(run) > shared
        ]:
            yield f"Questions left out because another run lacks them: {' and '.join(only)}."
        if self._clashes:
            yield f"{len(self._clashes):,} ids stand for different questions in different runs."
        if self._other_golds:
            yield (
                f"{self._other_golds:,} questions are left out because their golds differ between "
                "the runs: give each run the same `cusp label`."
            )
        if renamed := sum(len({q.id for q in same}) > 1 for same in zip(*self.asked, strict=True)):
            yield f"{renamed:,} questions were paired by their content, under other ids."
        if blank := sum(not all(q.content for q in same) for same in zip(*self.asked, strict=True)):
            yield f"{blank:,} questions lack a text and a picture, and were paired by their ids."
        if not self._pictures:
            yield "The runs scaled their pictures differently, so those were not compared."
        for run, asked in zip(self.runs, self.asked, strict=True):
            yield from (f"{run.path}: {problem}" for problem in run.problems)
            if seen := len(seen_by_fit(run) & {question.id for question in asked}):
                yield f"The fit of {run.path} has seen {seen:,} of these labels, which flatters it."
