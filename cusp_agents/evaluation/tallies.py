"""What a run lost, spent and withheld, counted in one pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from cusp_agents.evaluation.report import Cell, Column, Table, TableRow
from cusp_agents.records import Opinion, Trace

_LOSSES = ("failed", "empty", "cut_off", "degenerate", "refused", "unreadable", "unjudged")
_CLASS_BANDS = ((1, 1), (2, 3), (4, 6), (7, 10), (11, 15), (16, 22), (23, None))


def statuses_of(opinion: Opinion) -> list[str]:
    """The status of each sample, or of the one reply of an opinion that has no samples."""
    drawn = opinion.samples or ([opinion.main] if opinion.main else [])
    return [sample.status for sample in drawn]


class Tallies:
    """Counts over the traces that were added."""

    def __init__(self) -> None:
        self._statuses: dict[str, Counter[str]] = defaultdict(Counter)
        self._answers: Counter[str] = Counter()
        self._usage: dict[str, Counter[str]] = defaultdict(Counter)
        self._classes: Counter[int] = Counter()
        self._patterns: Counter[str] = Counter()
        self._actions: dict[str, Counter[bool | None]] = defaultdict(Counter)
        self._pooling = 0.0

    def add(self, trace: Trace) -> None:
        """Count one more question."""
        answer = (trace.decision and trace.decision.proposed) or trace.answer
        self._answers[answer.status if answer else "failed"] += 1
        for role, usage in trace.usage.items():
            self._usage[role].update(usage.model_dump(exclude_none=True))
        if trace.decision:
            self._actions[trace.decision.action][trace.correct] += 1
        for round_ in trace.rounds:
            self._pooling += round_.pooling_seconds
            self._patterns[round_.explanation.pattern if round_.explanation else "no_score"] += 1
            self._classes.update([round_.scores.classes] if round_.scores else [])
            for opinion in round_.opinions:
                self._statuses[opinion.agent].update(statuses_of(opinion))

    @property
    def pooling_seconds(self) -> float | None:
        """The mean time of the pooling step."""
        return self._pooling / self._patterns.total() if self._patterns else None

    def losses(self) -> Table:
        """The share of each subagent's samples, and of the answers, that could not be used."""
        groups = [(f"samples.{a}", f"Samples of {a}", found) for a, found in self._statuses.items()]
        groups.append(("answers", "Final answers", self._answers))
        met = [s for s in _LOSSES if s in ("failed", "unreadable") or any(g[2][s] for g in groups)]
        rows = [
            TableRow(
                name=name,
                label=label,
                cells={"total": found.total(), **{s: found[s] / (found.total() or 1) for s in met}},
            )
            for name, label, found in groups
        ]
        columns = [Column(name="total", label="Total", form="count")]
        columns += [
            Column(name=s, label=s.replace("_", " ").capitalize(), form="share") for s in met
        ]
        note = "A question with no usable answer lowers accuracy and coverage, and is in no AUROC."
        return Table(
            name="losses", title="Failed and unreadable", columns=columns, rows=rows, notes=[note]
        )

    def classes(self) -> Table:
        """The distribution of J over all rounds."""
        rows, total = [], self._classes.total()
        for low, high in _CLASS_BANDS:
            count = sum(n for j, n in self._classes.items() if low <= j <= (high or j))
            label = (
                f"{low} or more" if high is None else str(low) if low == high else f"{low}–{high}"
            )
            cells: dict[str, Cell] = {"rounds": count, "share": count / (total or 1)}
            rows.append(TableRow(name=str(low), label=label, cells=cells))
        patterns = ", ".join(
            f"{n:,} {p.replace('_', ' ')}" for p, n in self._patterns.most_common()
        )
        return Table(
            name="classes",
            title="Classes in a round",
            heading="J",
            columns=[
                Column(name="rounds", label="Rounds", form="count"),
                Column(name="share", label="Share", form="share"),
            ],
            rows=rows,
            notes=[f"Rounds by pattern: {patterns}."] * bool(patterns),
        )

    def spending(self) -> Iterator[Table]:
        """Calls, tokens and cost by role, and what a gate did, where the run has them."""
        if self._usage:
            counts = ("draws", "verdicts", "input_tokens", "output_tokens")
            columns = [
                Column(name=n, label=n.replace("_", " ").capitalize(), form="count") for n in counts
            ]
            columns.append(Column(name="seconds", label="Seconds", form="number"))
            if any("cost" in spent for spent in self._usage.values()):
                columns.append(Column(name="cost", label="Cost", form="number"))
            rows = [
                TableRow(name=role, label=role, cells=dict(s)) for role, s in self._usage.items()
            ]
            yield Table(name="usage", title="Usage by role", columns=columns, rows=rows)
        if self._actions:
            names = {"questions": "Questions", "right": "Right", "wrong": "Wrong or withheld"}
            columns = [
                Column(name=name, label=label, form="count") for name, label in names.items()
            ]
            rows = [
                TableRow(
                    name=a,
                    label=a,
                    cells={"questions": n.total(), "right": n[True], "wrong": n[False]},
                )
                for a, n in self._actions.items()
            ]
            note = "The other tables judge the team's own answers, before the gate."
            yield Table(
                name="gate", title="What the gate did", columns=columns, rows=rows, notes=[note]
            )
