"""A run as the page sees it. The server and the exported file both read through this."""

import secrets
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from threading import Lock

from cusp_agents.calibration.questions import fit_of
from cusp_agents.causes import CAUSES
from cusp_agents.errors import InputError, RunError, ScenarioError
from cusp_agents.evaluation.comparing import compare_paired
from cusp_agents.evaluation.pairing import Paired
from cusp_agents.evaluation.report import Comparison
from cusp_agents.records import Manifest, Record
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Run, RunTable, Summary, open_run
from cusp_agents.store.files import Layout
from cusp_agents.store.rows import QuestionRow, read_rows
from cusp_agents.support.seeds import fingerprint
from cusp_agents.tuning.results import Tuning
from cusp_agents.viewer.figures import RISK, Figures, Snapshot, Standing
from cusp_agents.viewer.payloads import (
    LISTED_EXTRAS,
    Events,
    ListedQuestion,
    Listing,
    QuestionPage,
    page_of,
)
from cusp_agents.viewer.steps import branch_roles, described

_BATCH = 256
_INDEXED = ("uncertainty", "conflict")
_SHOWN_OF_MANIFEST = {"created", "kind", "agents", "notes"}
_NO_CALLS = "The file of this question's calls is missing, so its prompts cannot be shown."
_DAMAGED = {"error": "its trace is damaged", "correct": None, "unsettled": False, "answered": False}


class ShownRun:
    """Follows the run that `opener` finds in `path`. It can be used from several threads."""

    def __init__(self, path: str | Path, opener: Callable[[Path], Run] = open_run) -> None:
        self.opener = opener
        self._index_lock = Lock()
        self._rows_lock = Lock()  # its own, so that reading traces never holds up a question
        self._open(Path(path))

    def _open(self, path: Path) -> None:
        self.run = self.opener(path)
        self._epoch = secrets.token_hex(4)
        self._log: list[Summary] = self.run.summaries()
        self._unread = {summary.id: summary for summary in self._log}
        self._rows: dict[str, list[QuestionRow]] = {}
        self._snapshot: Snapshot | None = None

    @property
    def stamp(self) -> str:
        """What tells this run from another that is served at the same address later."""
        return fingerprint(str(self.run.path.resolve()), self.run.manifest.created)[:16]

    def _follow(self) -> None:
        with self._index_lock:
            created, labels = self.run.manifest.created, self.run.labels
            added = self.run.refresh()
            self._log.extend(added)
            self._unread.update((summary.id, summary) for summary in added)
            taken = self.run.manifest.created not in (created, "")  # by another run
            if taken or labels.keys() - self.run.labels.keys():
                self._open(self.run.path)

    def _read_batch(self) -> None:
        for summary in list(islice(self._unread.values(), _BATCH)):
            rows = read_rows(self.run, [summary], by_field=True, extras=LISTED_EXTRAS)
            self._rows[summary.id], self._snapshot = list(rows), None
            del self._unread[summary.id]

    def _whole(self) -> Snapshot:
        while self._unread:
            self._read_batch()
        if self._snapshot is None:
            rows = sorted(chain.from_iterable(self._rows.values()), key=lambda row: row.id)
            self._snapshot = Snapshot(RunTable(self.run, rows))
        return self._snapshot

    def snapshot(self) -> Snapshot:
        """Return the run as of the last listing. Only traces that are new since then are read."""
        with self._rows_lock:
            return self._whole()

    def figures(self, ids: Collection[str] | None = None, *, agents: bool = True) -> Figures:
        """Measure the questions with these ids, or all of them."""
        return self.snapshot().figures(ids, agents=agents)

    def standing(self) -> Standing:
        """Give the run's verdict, and what `cusp tune` last found."""
        standing, path = self.snapshot().standing, Layout(self.run.path).tuning
        if not path.exists():
            return standing
        try:
            tuned = Tuning.load(path).model_copy(update={"design": []})
        except ScenarioError as error:
            return standing.model_copy(update={"notes": [str(error).replace(str(path), path.name)]})
        return standing.model_copy(update={"tuned": tuned})

    def _listed(self, summary: Summary) -> list[ListedQuestion]:
        if self._unread:
            return [ListedQuestion.from_index(summary)]
        if rows := self._rows[summary.id]:
            labels = len(self.run.labels.get(summary.id, ()))
            return [ListedQuestion.from_row(row, summary, labels) for row in rows]
        return [ListedQuestion.from_index(summary).model_copy(update=_DAMAGED)]

    def listing(self, epoch: str = "", cursor: int = 0, *, follow: bool = True) -> Listing:
        """List the rows stored since the listing that gave `epoch` and `cursor`, or else all.

        A large run is first listed from its index. Each further listing reads a batch of traces,
        and the last one gives all the rows again, in full.
        """
        with self._rows_lock:
            if follow:
                self._follow()
            faults = []
            try:
                if epoch or len(self._unread) <= _BATCH:
                    self._read_batch()
            except InputError as error:  # a user's own signal has failed
                faults.append(str(error))
            now, fit = f"{self._epoch}-index" if self._unread else self._epoch, fit_of(self.run)
            new = {summary.id: summary for summary in self._log[cursor if epoch == now else 0 :]}
            names = _INDEXED if self._unread else self._whole().signals
            return Listing(
                epoch=now,
                cursor=len(self._log),
                name=self.run.path.resolve().name,
                stamp=self.stamp,
                manifest=Manifest(**self.run.manifest.model_dump(include=_SHOWN_OF_MANIFEST)),
                shortfalls=[*self.run.shortfalls(), *faults],
                unread=len(self._unread),
                signals=[(name, SIGNALS[name].label) for name in names],
                risk=RISK,
                causes=[(kind, each.label, each.advice) for kind, each in CAUSES.items()],
                graph=Path(str(self.run.manifest.setting("graph") or "")).name,
                protocol=described(self.run.plan),
                fit=fit and fit.model_dump(mode="json", exclude={"fitted_on": {"seen"}}),
                rows=[row for summary in new.values() for row in self._listed(summary)],
            )

    def question(self, item: str) -> QuestionPage:
        """Show one question, or raise a `RunError` that says why it cannot be shown."""
        with self._index_lock:
            trace = self.run.trace(item)
        return page_of(trace, self.run)

    def events(self, item: str) -> Events:
        """List a question's calls and verdicts."""
        events = self.run.events(item)
        damage = f"a call of question {item} is damaged"
        problems, roles = [damage] if damage in self.run.problems else [], {}
        with suppress(RunError), self._index_lock:  # an unfinished question has calls too
            trace = self.run.trace(item)
            roles = branch_roles(trace, events)
            if not events and trace.rounds and self.run.manifest.is_original:
                problems.append(_NO_CALLS)
        return Events(events=events, problems=problems, roles=roles)


class ShownPair(Record):
    """A comparison, and the id that each shared question has in either run."""

    comparison: Comparison
    pairs: list[tuple[str, str]]


def pair_of(sources: Sequence[ShownRun]) -> ShownPair:
    """Compare two runs, or raise an `InputError` if they share no question."""
    paired = Paired([source.opener(source.run.path) for source in sources])
    a, b = paired.tables
    return ShownPair(comparison=compare_paired(paired), pairs=list(zip(a.ids, b.ids, strict=True)))
