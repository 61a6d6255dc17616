"""A run as the page sees it. The server and the exported file both read through this."""

import secrets
from pathlib import Path
from threading import Lock

from cusp_agents._moved import renamed
from cusp_agents.store import Summary, open_run
from cusp_agents.viewer.facts import Facts, facts_of
from cusp_agents.viewer.figures import Figures, figures_of
from cusp_agents.viewer.payloads import Events, Listing, QuestionPage, page_of, row_of

_BATCH = 256


class ShownRun:
    """Follows the run in `path`. It can be used from several threads."""

    def __init__(self, path: str | Path) -> None:
        self._index_lock = Lock()
        self._figures_lock = Lock()  # its own, so that slow figures never hold up a question
        self._open(Path(path))

    def _open(self, path: Path) -> None:
        self.run = open_run(path)
        self._epoch = secrets.token_hex(4)
        self._log: list[Summary] = self.run.summaries()
        self._facts: dict[tuple[str, int], Facts | None] = {}
        self._figures: tuple[int, Figures] | None = None

    def _follow(self) -> None:
        created, labels = self.run.manifest.created, self.run.labels
        self._log.extend(self.run.refresh())
        taken = self.run.manifest.created not in (created, "")  # by another run
        if taken or self.run.labels != labels:
            self._open(self.run.path)

    def summaries(self) -> list[Summary]:
        """Each finished question's headlines, as of the last listing."""
        with self._index_lock:
            return self.run.summaries()

    def listing(self, epoch: str = "", cursor: int = 0, *, follow: bool = True) -> Listing:
        """The rows stored since the listing that gave `epoch` and `cursor`, or else all."""
        with self._index_lock:
            if follow:
                self._follow()
            return Listing(
                epoch=self._epoch,
                cursor=len(self._log),
                name=self.run.path.resolve().name,
                manifest=self.run.manifest,
                shortfalls=self.run.shortfalls(),
                rows=[row_of(s) for s in self._log[cursor if epoch == self._epoch else 0 :]],
            )

    def question(self, item: str) -> QuestionPage:
        """One question, or a `RunError` that says why it cannot be shown."""
        with self._index_lock:
            trace = self.run.trace(item)
        return page_of(trace, self.run)

    def events(self, item: str) -> Events:
        """A question's calls and verdicts."""
        events = self.run.events(item)
        damage = f"a call of question {item} is damaged"
        return Events(events=events, problems=[damage] if damage in self.run.problems else [])

    def figures(self) -> Figures:
        """The figures of the whole run. Only traces that are new since the last call are read."""
        with self._figures_lock:
            with self._index_lock:
                summaries, stored, known = self.run.summaries(), len(self._log), self._facts
            if self._figures is None or self._figures[0] != stored:
                unread = [s for s in summaries if (s.id, s.offset) not in known]
                for start in range(0, len(unread), _BATCH):
                    batch = unread[start : start + _BATCH]
                    found = facts_of(filter(None, map(self.run.read, batch)), self.run.manifest)
                    known.update(((s.id, s.offset), found.get(s.id)) for s in batch)
                facts = [facts for s in summaries if (facts := known[s.id, s.offset])]
                self._figures = stored, figures_of(facts, self.run.manifest.agents)
            return self._figures[1]


__getattr__ = renamed(__name__, Source="ShownRun")
