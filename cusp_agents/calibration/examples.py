"""What a fit learns from: a run's support for each answer, its grades, and its members' prices."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cusp_agents.calibration.questions import fit_of, question_hashes, read_intact
from cusp_agents.consensus.fitted import Indices, Support, answering_rounds, apply
from cusp_agents.errors import InputError
from cusp_agents.metrics.bootstrap import numbered
from cusp_agents.metrics.ranking import Flags, Floats, ratio
from cusp_agents.records import Round, Trace
from cusp_agents.scenario.fit import Fit, Provenance
from cusp_agents.store import Run
from cusp_agents.store.bills import usage_of
from cusp_agents.store.rows import QuestionRow
from cusp_agents.store.table import RunTable


@dataclass(frozen=True)
class Examples:
    """Questions, or fields, with the grade of each class of `support` but "none of these".

    Attributes:
        right: [question, class]: 1 for a right answer, or the chance of that without a label.
        groups: The number of each question's independent group.
        prices: [question, member], of asking that member. A field has its whole document's.
    """

    support: Support
    right: Floats
    groups: Indices
    prices: Floats

    @classmethod
    def of(cls, table: RunTable) -> "Examples":
        """Take the rows of a table from `read_opinions`. A member without a price has NaN."""
        parts = [support for support, _ in table.extra("support")]
        support = Support.join(parts, numbered(row.item for row in table.rows))
        right = np.zeros_like(support.direct[:, 0, :-1])
        for place, grades in zip(right, map(_grades, table.rows), strict=True):
            place[: len(grades)] = grades
        return cls(support, right, table.groups, _prices(table, list(support.members)))

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Flags | Indices) -> "Examples":
        return Examples(self.support[rows], self.right[rows], self.groups[rows], self.prices[rows])

    @cached_property
    def counts(self) -> Floats:
        """What each row counts for in a likelihood: a group counts once for each kind of field."""
        cells = self.groups * len(self.support.kinds) + self.support.kind
        return np.asarray(1 / np.bincount(cells)[cells])

    @cached_property
    def first_rows(self) -> Indices:
        """The first row of each document. A plain question is a document of one row."""
        return np.unique(self.support.items, return_index=True)[1]

    @cached_property
    def item_prices(self) -> Floats:
        """[document, member]."""
        return self.prices[self.first_rows]

    @property
    def unpriced(self) -> list[str]:
        """The members whose price is unknown."""
        members = zip(self.support.members, self.prices.T, strict=True)
        return [name for name, prices in members if np.isnan(prices).any()]

    def in_calls(self) -> "Examples":
        """Give every member the price 1."""
        return replace(self, prices=np.ones_like(self.prices))

    def priced_like(self, others: "Examples") -> "Examples":
        """Scale each member's prices to its mean among `others`."""
        scales = ratio(others.item_prices.mean(0), self.item_prices.mean(0))
        return replace(self, prices=self.prices * np.nan_to_num(scales, nan=1.0))

    def grades(self, shares: Floats) -> Floats:
        """Grade each question's likeliest class. With none, it is wrong."""
        top = shares.round(12).argmax(1)
        return np.asarray(self.right[np.arange(len(self)), top] * shares.any(1))

    def answer(self, fit: Fit) -> tuple[Floats, Flags]:
        """Give the probabilities under a fit, and whom it asks: [question, member]."""
        shares, last = apply(fit, self.support)
        asked = np.array([self.support.vector(stage.weights) > 0 for stage in fit.stages])
        return shares, asked[last]

    def mean_price(self, asked: Flags) -> float:
        """Return the mean price of a document, where `asked` is [question, member]."""
        spent = self.prices.sum(1, where=asked)
        return float(spent[self.first_rows].mean())


def read_opinions(run: Run) -> RunTable:
    """Read a run with what `Examples` needs, or refuse one that no fit suits."""
    plan = run.plan
    if plan.direct is None or plan.answer_by != "pool":
        raise InputError(
            f"in {run.path} an orchestrator answers or a reply is checked, and a fit weighs the "
            "members' own answers: fit on a run of a scenario such as selective"
        )
    if fit_of(run) and (run.manifest.asked_team or plan.output_schema):
        raise InputError(f"{run.path} holds only whom its fit chose: fit on a run made without one")
    members = [name for name in run.manifest.agents if plan.at(plan.direct).has(name)]
    extras = {"support": lambda trace: _support(trace, members), "costs": _stated_costs}
    return read_intact(run, extras)


def _support(trace: Trace, members: list[str]) -> tuple[Support, list[str]]:
    choices = trace.question.choices
    rounds = answering_rounds(trace.rounds, trace.plan) if trace.plan else []
    kind = ""
    if trace.plan and trace.plan.output_schema:
        # A row for a whole object is one that no member could read.
        is_field = bool(rounds) and not rounds[0].fields
        kind = str(trace.question.metadata.get("field", "")) if is_field else ""
        rounds = rounds[:1] if kind else []
    rounds = rounds or [Round(classes=choices, multiple_choice=bool(choices))]
    return Support.of(rounds, members, kind)


def _grades(row: QuestionRow) -> list[bool]:
    _, classes = row.extras["support"]
    if row.direct is not None and row.direct.multiple_choice:
        return row.direct.right
    graded = (zip(round_.classes, round_.right, strict=False) for round_ in row.rounds)
    right = {text for pairs in graded for text, is_right in pairs if is_right}
    return [text in right for text in classes]


def _stated_costs(trace: Trace) -> dict[str, float]:
    opinions = (opinion for round_ in trace.rounds for opinion in round_.opinions)
    return {opinion.agent: opinion.cost for opinion in opinions if opinion.cost is not None}


def _billed_costs(table: RunTable) -> dict[str, dict[str, float]]:
    """Add up each member's calls in each question's direct round. Cached ones count too."""
    run, found = table.run, dict[str, dict[str, float]]()
    prices = run.scenario.prices if run.scenario else {}
    members = run.scenario.subagents if run.scenario else {}
    functions = {name: 0.0 for name, spec in members.items() if not spec.model}
    for row in table.rows:
        if prices and row.direct and row.item not in found:
            spent = found[row.item] = dict(functions)
            for event in run.events(row.item):
                slot, cost = event.slot, usage_of(event, prices).cost
                is_direct = slot.role == "subagent" and (slot.round or 0) == row.direct.index
                if is_direct and cost is not None:
                    spent[slot.agent] = spent.get(slot.agent, 0.0) + cost
    return found


def _prices(table: RunTable, members: list[str]) -> Floats:
    """Give a reply without a price, such as a failed one, the mean of its member's others."""
    billed = _billed_costs(table)
    costs = [billed.get(row.item) or row.extras["costs"] for row in table.rows]
    prices = np.array([[own.get(name) for name in members] for own in costs], np.float64)
    prices[(prices == 0) & (prices > 0).any(0)] = np.nan
    means = ratio(np.nansum(prices, 0), np.count_nonzero(~np.isnan(prices), axis=0))
    return np.where(np.isnan(prices), means, prices)


def require_prices(data: Examples, run: Run) -> None:
    """Refuse a run in which a member has no price."""
    if not data.unpriced:
        return
    remedy = 'give the rows a "cost" by model, in dollars, and score them again'
    if run.manifest.asked_team:
        remedy = "set its input_price and output_price (0 if it is free), and repeat `cusp run`"
    raise InputError(f"'{data.unpriced[0]}' has no price in {run.path}: {remedy}")


def provenance(table: RunTable) -> Provenance:
    """Describe the questions that a fit was fitted on."""
    run, manifest = table.run, table.run.manifest
    specs = run.scenario.subagents if run.scenario else {}
    seen = {each for row in table.rows for each in question_hashes(row.question, run)}
    return Provenance(
        run=manifest.name,
        data=Path(manifest.data.source).name,
        fingerprint=manifest.data.fingerprint,
        questions=len({row.item for row in table.rows}),
        groups=len(set(table.group_names)),
        models={name: spec.model for name, spec in specs.items() if spec.model},
        seen=" ".join(sorted(seen)),
    )
