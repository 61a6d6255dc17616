"""The questions that runs share, found by their content. An id alone proves nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cusp_agents.calibration.questions import seen_by_fit
from cusp_agents.errors import InputError, RunError
from cusp_agents.evaluation.breakdown import WITH_CAUSE
from cusp_agents.metrics.bootstrap import Resamples
from cusp_agents.records import Question
from cusp_agents.store import Run, RunTable
from cusp_agents.store.independence import content_key, could_be_same, is_blank
from cusp_agents.store.table import Progress, no_progress


def read_table(run: Run, progress: Progress, *, by_field: bool = False) -> RunTable:
    """Read a run for an evaluation, which needs at least one question."""
    table = RunTable.read(run, by_field=by_field, extras=WITH_CAUSE, progress=progress)
    if not len(table):
        raise RunError(f"{run.path} has no finished question yet: let it run, or resume it")
    return table


def _by_content(questions: list[Question]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, question in enumerate(questions):
        if not is_blank(question):
            places[content_key(question)].append(place)
    return places


def _match(ours: list[Question], theirs: list[Question]) -> tuple[dict[int, int], set[str]]:
    """Pair the questions' places, and find the ids that stand for different questions.

    Those that keep their id are paired first, then those that only content shows to be one.
    """
    places = {question.id: place for place, question in enumerate(theirs)}
    pairs, clashes = {}, set()
    for place, question in enumerate(ours):
        if question.id not in places:
            continue
        if could_be_same(question, theirs[places[question.id]]):
            pairs[place] = places[question.id]
        else:
            clashes.add(question.id)
    taken, others = set(pairs.values()), _by_content(theirs)
    for content, here in _by_content(ours).items():
        there, first = others.get(content, []), ours[here[0]]
        # One text on several rows may be about pictures that the runs did not see.
        if first.images or first.image_names or len(here) == len(there) == 1:
            unpaired = [place for place in here if place not in pairs]
            free = [place for place in there if place not in taken]
            pairs.update(zip(unpaired, free, strict=False))
    return pairs, clashes


def _golds_agree(same: Sequence[Question]) -> bool:
    return len({gold.casefold() for question in same if (gold := question.gold_text)}) < 2


def _image_side(run: Run) -> object:
    data = run.manifest.setting("data")
    return data.get("max_image_side") if isinstance(data, dict) else None


class Paired:
    """The questions that all of `runs` have, in the order of the first one's ids.

    Attributes:
        tables: For each run, its rows of those questions.
    """

    def __init__(self, runs: Sequence[Run], progress: Progress = no_progress) -> None:
        self._whole = [read_table(run, progress) for run in runs]
        # A run stores its pictures as they were scaled, so other sizes have other hashes.
        self._same_scale = len({side for run in runs if (side := _image_side(run))}) < 2
        questions = [self._comparable(table) for table in self._whole]
        matches, clashes = zip(*(_match(questions[0], each) for each in questions[1:]), strict=True)
        self._clashes: set[str] = set().union(*clashes)
        self._shared: list[list[Question]] = []  # each as every run has it
        self._other_golds, kept = 0, []
        for first in sorted(set(matches[0]).intersection(*matches)):
            places = [first, *(pairs[first] for pairs in matches)]
            same = [each[place] for each, place in zip(questions, places, strict=True)]
            if _golds_agree(same):
                kept.append(places)
                self._shared.append(same)
            else:
                self._other_golds += 1
        if not kept:
            names = " and ".join(str(run.path) for run in runs)
            which = "question with the same gold" if self._other_golds else "question"
            raise InputError(f"{names} share no {which}: compare runs of the same data")
        self.tables = [
            table[[places[run] for places in kept]] for run, table in enumerate(self._whole)
        ]

    def _comparable(self, table: RunTable) -> list[Question]:
        if self._same_scale:
            return [row.question for row in table.rows]
        return [row.question.model_copy(update={"images": []}) for row in table.rows]

    def resamples(self, resamples: int, seed: int) -> Resamples:
        """Resample by the groups of the run that finds the fewest independent questions."""
        return min(self.tables, key=lambda table: table.groups.max()).resamples(resamples, seed)

    def notes(self) -> Iterator[str]:
        """Say what was left out, and what was paired in a way that a reader might not expect."""
        shared = len(self._shared) + self._other_golds
        larger = [table for table in self._whole if len(table) > shared]
        if only := " and ".join(f"{len(table) - shared:,} of {table.run.path}" for table in larger):
            yield f"Questions left out because another run lacks them: {only}."
        if self._clashes:
            yield f"{len(self._clashes):,} ids stand for different questions in different runs."
        if self._other_golds:
            yield (
                f"{self._other_golds:,} questions are left out because their golds differ between "
                "the runs: give each run the same `cusp label`."
            )
        if renamed := sum(len({question.id for question in same}) > 1 for same in self._shared):
            yield f"{renamed:,} questions were paired by their content, under other ids."
        if blank := sum(any(map(is_blank, same)) for same in self._shared):
            yield f"{blank:,} questions lack a text and a picture, and were paired by their ids."
        if not self._same_scale:
            yield "The runs scaled their pictures differently, so those were not compared."
        for table in self.tables:
            path = table.run.path
            yield from (f"{path}: {problem}" for problem in table.damage)
            if seen := seen_by_fit(table).sum():
                yield f"The fit of {path} has seen {seen:,} of these labels, which flatters it."
            if unsettled := table.unsettled.sum():
                yield f"{unsettled:,} grades of {path} are unsettled, and do not count as right."
