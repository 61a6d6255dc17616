"""A run's structured answers or checked replies, as the documents that a gate on parts rests on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cusp_agents.calibration.betting import Indices
from cusp_agents.calibration.part_bounds import FEWEST_LABELS, PartBounds, PartSample, certify_parts
from cusp_agents.calibration.part_rules import KindRule, PartRules, WhyHeld
from cusp_agents.calibration.questions import kind_of_field, one_of_each_group, randomly_labelled
from cusp_agents.calibration.shares import Share
from cusp_agents.errors import InputError
from cusp_agents.metrics.bootstrap import numbered
from cusp_agents.metrics.ranking import Flags, Floats, ratio
from cusp_agents.parts.objects import field_kind
from cusp_agents.records import Record
from cusp_agents.store.table import RunTable
from cusp_agents.support.validation import suggest


class KindErrors(KindRule):
    """One kind of field among the labelled documents.

    Attributes:
        errors: The wrong ones among all that have labels.
        accepted_errors: The same among those that the gate accepts.
    """

    errors: Share
    accepted_errors: Share


class PartErrors(Record):
    """The errors of the labelled documents by kind of field and by document, in hindsight.

    Attributes:
        accepted: The wrong ones among the accepted parts.
        documents: Those with a wrong part, among all that are labelled in every part.
        complete: The same among those whose parts are all accepted.
        whole: The same among those that are accepted whole.
    """

    noun: Literal["field", "claim"]
    kinds: dict[str, KindErrors]
    accepted: Share
    documents: Share
    complete: Share
    whole: Share


def sample_of(table: RunTable, picks: Indices, scores: Floats) -> PartSample:
    """Gather all parts of the documents that the rows `picks` belong to, with their random labels.

    Args:
        scores: Of each row of the table.
    """
    numbers = {table.rows[pick].item: number for number, pick in enumerate(picks)}
    rows = [n for n, row in enumerate(table.rows) if row.item in numbers and kind_of_field(row)]
    parts = table[rows]
    document = np.array([numbers[row.item] for row in parts.rows], np.intp)
    wrong = np.where(randomly_labelled(parts), 1 - parts.right, np.nan)
    whole_wrong = np.array([table.rows[pick].whole_right is False for pick in picks], np.float64)
    whole_wrong[document[np.isnan(wrong)]] = np.nan
    kinds = np.array([kind_of_field(row) for row in parts.rows], np.str_)
    return PartSample(document, kinds, scores[rows], wrong, whole_wrong)


def _read_own_risks(given: Mapping[str, float], table: RunTable) -> dict[str, float]:
    """Check the risks that a user gave to kinds of field."""
    known = sorted({kind for row in table.rows if (kind := kind_of_field(row))})
    risks = {field_kind(name): risk for name, risk in given.items()}
    for kind, risk in risks.items():
        if kind not in known:
            raise InputError(f"the run has no field {kind[:80]!r}; {suggest(kind, known)}")
        if not 0 <= risk < 1:
            raise InputError(f"the risk of {kind} must be below 1, or 0 to hold it back")
    return risks


def _share_among(sample: PartSample, counted: Flags, among: Flags) -> Share:
    return Share.of_parts(sample.count(counted & among), sample.count(among))


@dataclass(frozen=True)
class Documents:
    """The labelled documents of a run, and the risks that a gate on their parts is to meet.

    Attributes:
        scores: Of each row of `table`.
        own_risks: Of the kinds of field that have their own.
    """

    table: RunTable
    scores: Floats
    sample: PartSample
    risk: float
    own_risks: dict[str, float]
    whole_risk: float

    @classmethod
    def of(
        cls,
        table: RunTable,
        scores: Floats,
        picks: Indices,
        risk: float,
        field_risks: Mapping[str, float] = {},
        document_risk: float | None = None,
    ) -> "Documents":
        """Take the documents of the rows `picks`. The risks are those of `calibrate`."""
        if document_risk is not None and not 0 < document_risk <= 1:
            raise InputError("the risk for whole documents must be above 0, and at most 1")
        sample = sample_of(table, picks, scores)
        own_risks = _read_own_risks(field_risks, table)
        return cls(table, scores, sample, risk, own_risks, document_risk or risk)

    def could_certify(self, delta: float) -> bool:
        """Tell whether so many documents might pass, if none had an error."""
        return (1 - max([self.risk, *self.own_risks.values()])) ** len(self.sample) <= delta

    def certify(self, delta: float, next_delta: float | None = None) -> PartBounds:
        """Test the parts and the whole documents."""
        return certify_parts(
            self.sample,
            self.risk,
            delta,
            own_risks=self.own_risks,
            whole_risk=self.whole_risk,
            next_delta=next_delta,
        )

    def rules(self, bounds: PartBounds) -> PartRules:
        """Give a gate its rules. Their coverage is of all documents, labelled or not."""
        everyone = one_of_each_group(self.table, np.ones(len(self.table), np.bool_))
        return PartRules(
            kinds=self._kind_rules(bounds),
            own_risks=sorted(self.own_risks),
            whole_risk=self.whole_risk,
            whole_threshold=bounds.whole_threshold,
            coverage=coverage_and_errors(bounds, self.table, everyone, self.scores)[0],
        )

    def _kind_rules(self, bounds: PartBounds) -> dict[str, KindRule]:
        sample, rules = self.sample.only(~np.isnan(self.sample.wrong)), {}
        for kind in sorted({*sample.kind.tolist()}):
            held: WhyHeld | None = None if kind in bounds.thresholds else "not certified"
            if not (risk := self.own_risks.get(kind, self.risk)):
                held = "by request"
            elif kind in bounds.too_often:
                held = "wrong too often"
            elif np.count_nonzero(sample.count(sample.kind == kind)) < FEWEST_LABELS:
                held = "too few labels"
            rules[kind] = KindRule(risk=risk, threshold=bounds.thresholds.get(kind), held=held)
        return rules

    def errors(self, bounds: PartBounds) -> PartErrors:
        """Count the errors among the labels, in all and among what passes."""
        sample, accepted = self.sample, bounds.accepts(self.sample)
        labelled, wrong, kinds = ~np.isnan(sample.wrong), sample.wrong > 0, {}
        for kind, rule in self._kind_rules(bounds).items():
            own = labelled & (sample.kind == kind)
            kinds[kind] = KindErrors(
                **dict(rule),
                errors=_share_among(sample, wrong, own),
                accepted_errors=_share_among(sample, wrong, own & accepted),
            )

        def among(documents: Flags) -> Share:
            grades = sample.whole_wrong[documents & ~np.isnan(sample.whole_wrong)]
            return Share.of(int(grades.sum()), len(grades))

        complete = (sample.count(accepted) > 0) & (sample.count(~accepted) == 0)
        return PartErrors(
            noun="claim" if self.table.has_claims else "field",
            kinds=kinds,
            accepted=_share_among(sample, wrong, labelled & accepted),
            documents=among(np.ones(len(sample), np.bool_)),
            complete=among(complete),
            whole=among(bounds.accepts_whole(sample)),
        )


def mean_by_document(table: RunTable, values: Floats) -> Floats:
    """Give each row the mean of its document's finite values, or NaN if it has none."""
    items, known = numbered(row.item for row in table.rows), np.isfinite(values)
    return ratio(np.bincount(items, np.where(known, values, 0)), np.bincount(items, known))[items]


def promised_losses(
    rules: PartRules, risk: float, table: RunTable, scores: Floats
) -> Iterator[tuple[str, float, Floats]]:
    """Yield each promise of a gate: its subject, its risk, and the loss of each row's document.

    The loss is NaN if the promise covers nothing in the document that has a label.
    """
    items = numbered(row.item for row in table.rows)
    picks = np.unique(items, return_index=True)[1]
    sample = sample_of(table, picks, scores)
    accepted = rules.bounds.accepts(sample)
    judged, own = accepted & ~np.isnan(sample.wrong), sample.of_kinds(rules.own_risks)
    promises = [("parts", risk, ~own)]
    promises += [
        (k, r.risk, sample.kind == k) for k, r in rules.kinds.items() if k in rules.own_risks
    ]
    for subject, promised, covered in promises:
        if promised:
            wrong = sample.count(judged & covered & (sample.wrong > 0))
            yield subject, promised, ratio(wrong, sample.count(judged & covered))[items]
    if rules.whole_threshold is not None and rules.whole_risk < 1:
        whole = rules.bounds.accepts_whole(sample)
        yield "whole answers", rules.whole_risk, np.where(whole, sample.whole_wrong, np.nan)[items]


def coverage_and_errors(
    bounds: PartBounds, table: RunTable, picks: Indices, scores: Floats
) -> tuple[Share, Share]:
    """Count the accepted parts of some documents, and the wrong ones among those with labels."""
    sample = sample_of(table, picks, scores)
    accepted = bounds.accepts(sample)
    return (
        _share_among(sample, accepted, np.ones(len(accepted), np.bool_)),
        _share_among(sample, sample.wrong > 0, accepted & ~np.isnan(sample.wrong)),
    )
