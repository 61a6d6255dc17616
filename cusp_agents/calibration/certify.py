"""`calibrate`: certifying a gate on a run's labels, whether they are a random sample or picked."""

import math
from collections.abc import Mapping
from operator import not_
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field

from cusp_agents.calibration import betting
from cusp_agents.calibration.basis import Basis
from cusp_agents.calibration.betting import Indices
from cusp_agents.calibration.changes import member_agreement
from cusp_agents.calibration.documents import Documents, PartErrors, mean_by_document
from cusp_agents.calibration.gate import COMBINED, SCORE_DIGITS, Gate, Logistic
from cusp_agents.calibration.questions import Stream, one_of_each_group, randomly_labelled
from cusp_agents.calibration.scores import GateScores, check_rates
from cusp_agents.calibration.shares import Share
from cusp_agents.errors import InputError, StorageError
from cusp_agents.metrics.ranking import Floats
from cusp_agents.records import Record
from cusp_agents.signals import Over
from cusp_agents.store import Run
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.table import RunTable
from cusp_agents.store.tries import Tries, Try

_MAP_SHARE = 0.25  # of the labels, which fit a combined signal and so cannot test it
_KEPT_SCORES = 2000  # for `drift` to compare with
_KEPT_AGREEMENTS = 500  # of each member


class Calibration(Record):
    """What `calibrate` found. Without a `gate`, nothing could be certified.

    Attributes:
        questions: The labelled ones that count. Other counts are of `independent` ones.
        aimed: Whether `next_to_label` picked them.
        tries: The number of this try on the run's labels, which decides its share of δ.
        own_delta: That share of δ.
        outside: The labelled ones whose members or health are unusual, which no gate accepts.
        coverage: The run's questions that the gate accepts, labelled or not.
        errors: The wrong ones among the accepted and labelled. They chose the threshold, so this
            is a hindsight figure, and only the risk is a promise.
        parts: The errors by kind of field or claim, and by document. With them, `coverage` and
            `errors` count parts.
        mean_rounds: The rounds that an adaptive gate takes on a question.
        more_needed: About how many more labels would certify; None if no number would.
        selected: The labelled questions that are left out, as they are no random sample.
        seen: The questions that are left out because the run's fit was fitted on them.
        superseded: The labelled ones that are left out because a model has changed since.
    """

    certified: bool
    signal: str
    questions: int
    independent: int
    aimed: bool
    tries: int
    own_delta: float
    outside: int
    selected: int
    seen: int
    superseded: int
    gate: Gate | None = None
    coverage: Share | None = None
    errors: Share | None = None
    parts: PartErrors | None = Field(None, exclude_if=not_)
    mean_rounds: float | None = None
    more_needed: int | None = None
    notes: list[str] = []


class _Test(NamedTuple):
    threshold: float | None
    more_needed: int | None


def calibrate(
    run: Run | str | Path,
    risk: float = 0.1,
    *,
    delta: float = 0.1,
    signal: str | None = None,
    over: Over = "mean",
    from_round: int | None = None,
    field_risks: Mapping[str, float] = {},
    document_risk: float | None = None,
) -> Calibration:
    """Certify a gate whose accepted answers are wrong at a rate of at most `risk`.

    The run remembers each try. One with another signal or a larger sample gets a smaller share
    of `delta`, so the guarantee holds for whichever you keep.

    Args:
        delta: The chance that the guarantee fails, over the choice of questions.
        signal: A signal's name, or "combined". By default doubt for a static run and carried
            doubt for trajectories, or U where the run lacks that.
        over: Whether a round's signal is taken as its mean or its maximum over the rounds.
        from_round: Decide after this round and each later one, and stop at the first acceptance.
        field_risks: For structured answers, the kinds of field that have a risk of their own,
            such as {"total": 0.01}. A risk of 0 holds a kind back.
        document_risk: For the documents or replies that are accepted whole; by default `risk`.
            With 1, they need no certificate beyond those of their parts.
    """
    check_rates(risk, delta)
    scored = GateScores.read(run, signal, over, from_round)
    table, tries = scored.table, Tries(scored.table.run.path)
    aimed = any(batch.setting == scored.setting for batch in tries.batches)
    stream = Stream.of(table, tries.batches if aimed else ())
    counted = table.labelled if aimed else randomly_labelled(table)
    used = stream.order[counted[stream.order]] if aimed else one_of_each_group(table, counted)
    if not len(used):
        raise InputError(_without_labels(scored))

    mapping = used[: math.ceil(_MAP_SHARE * len(used))] if signal == COMBINED else used
    error_map = Logistic.fit(scored.names, scored.signals[mapping], scored.losses[mapping] > 0)
    scores, testing = scored.signals[:, :, 0], used
    if signal == COMBINED:
        scores, testing = error_map(scored.signals), used[len(mapping) :]

    documents = None
    if scored.fields:
        documents = Documents.of(table, scores[:, 0], testing, risk, field_risks, document_risk)
    elif field_risks or document_risk is not None:
        raise InputError(f"{table.run.path} has no labelled fields or claims: give one risk alone")
    own_kinds = sorted(documents.own_risks) if documents else []
    setting = " --field-risk ".join([scored.setting, *own_kinds])

    this = Try(setting=setting, risk=risk, labels=None if aimed else len(used))
    number, notes = tries.number(this), []
    own_delta = delta * betting.share_of_try(number)
    # A sample too small to pass with no error at all has had no chance to be lucky.
    is_spent = not aimed and betting.could_certify(len(testing), risk, own_delta)
    if documents:
        is_spent = documents.could_certify(own_delta)
    if is_spent:
        notes = _remember(tries, this)
    next_delta = delta * betting.share_of_try(number + 1) if is_spent else own_delta
    if documents:
        bounds = documents.certify(own_delta, next_delta)
        test = _Test(bounds.threshold, bounds.more_needed)
    elif aimed:
        test = _climb(scored, scores, stream, risk, own_delta)
    elif scored.rounds:
        random = Stream(stream.order[np.isin(stream.order, testing)], stream.reference)
        test = _climb(scored, scores, random, risk, own_delta)
    else:
        sample = scores[testing, 0], scored.losses[testing, 0]
        test = _sweep(*sample, risk, own_delta, next_delta)

    found = Calibration(
        certified=test.threshold is not None,
        signal=scored.signal,
        questions=_count_items(table[counted]),
        independent=len(used),
        aimed=aimed,
        tries=number,
        own_delta=own_delta,
        outside=int(scored.outside[used].sum()),
        selected=_count_items(table[table.labelled & ~counted]),
        seen=scored.seen,
        superseded=scored.superseded,
        parts=documents.errors(bounds) if documents else None,
        more_needed=test.more_needed,
        notes=notes,
    )
    if test.threshold is None:
        return found
    gate = Gate(
        signal=scored.signal,
        over=over,
        threshold=test.threshold,
        error_map=error_map,
        risk=risk,
        delta=delta,
        adaptive=scored.rounds is not None,
        from_round=from_round or 0,
        lineups=scored.profile,
        fields=scored.fields,
        parts=documents.rules(bounds) if documents else None,
        kinds=scored.kinds,
        served=scored.served,
    )
    everyone = scored.independent()
    gate = tie_to_run(gate, table, used, everyone, mean_by_document(table, scores[:, 0]))
    if gate.parts and found.parts:
        expected = {"coverage": gate.parts.coverage, "errors": found.parts.accepted}
        return found.model_copy(update={"gate": gate, **expected})
    return found.model_copy(update={"gate": gate, **_expected(scored, scores, gate, used)})


def tie_to_run(gate: Gate, table: RunTable, used: Indices, sample: Indices, scores: Floats) -> Gate:
    """Add what a gate's guarantee depends on, and what `drift` compares later questions with.

    Args:
        used: The rows whose labels certified it.
        sample: The rows of independent questions, in a random order.
        scores: Of each row, at the gate's first decision.
    """
    manifest = table.run.manifest
    identity = RunIdentity.of_run(manifest).for_team_scores()
    kept = np.sort(scores[sample[:_KEPT_SCORES]].round(SCORE_DIGITS)).tolist()
    agreement = {name: a[sample[:_KEPT_AGREEMENTS]] for name, a in member_agreement(table).items()}
    known = [model for model in manifest.models if model.revision or model.arithmetic]
    ties = {
        "scenario": identity.settings if manifest.asked_team else {},
        "code": manifest.code,
        "models": [model.model_copy(update={"warnings": []}) for model in known],
        "comparison_rules": manifest.comparison_rules,
        "basis": Basis.of(table[used]),
        "scores": [score if math.isfinite(score) else None for score in kept],
        "agreement": {name: np.sort(a[~np.isnan(a)]).tolist() for name, a in agreement.items()},
    }
    return gate.model_copy(update=ties)


def _without_labels(scored: GateScores) -> str:
    path = scored.table.run.path
    if scored.superseded:
        return (
            f"a model of {path} has changed since it answered the labelled questions: "
            "label later ones, or calibrate on a new run"
        )
    unseen = " that its fit was not fitted on" if scored.seen else ""
    return (
        f"{path} has no labelled question{unseen}, or only ones that were picked for something "
        f"else: label a random sample, or those of `cusp label {path} --next 25 {scored.setting}`"
    )


def _count_items(table: RunTable) -> int:
    return len({row.item for row in table.rows})


def _remember(tries: Tries, this: Try) -> list[str]:
    try:
        tries.add(this)
    except StorageError:
        return ["the run cannot be written, so it cannot count this try: make no other on it"]
    return []


def _sweep(scores: Floats, losses: Floats, risk: float, delta: float, next_delta: float) -> _Test:
    """Test every threshold on a random sample."""
    if (threshold := betting.certify_threshold(scores, losses, risk, delta)) is not None:
        return _Test(threshold, None)
    needed = betting.questions_needed(scores, losses, risk, next_delta)
    return _Test(None, needed and needed - len(scores))


def _climb(scored: GateScores, scores: Floats, stream: Stream, risk: float, delta: float) -> _Test:
    """Test a ladder of thresholds on a stream."""
    thresholds, ladder = scored.ladder(scores, stream, risk, delta)
    if ladder.best is not None:
        return _Test(float(thresholds[ladder.best]), None)
    return _Test(None, None if ladder.target is None else int(ladder.labels_needed[ladder.target]))


def _expected(scored: GateScores, scores: Floats, gate: Gate, used: Indices) -> dict[str, object]:
    """Measure the coverage, which needs no labels, and the errors in hindsight."""
    within, everyone = scores <= gate.threshold, scored.independent()
    accepted = np.asarray(within.any(1))
    stops = np.where(accepted, within.argmax(1), within.shape[1] - 1)
    judged = used[accepted[used]]
    return {
        "coverage": Share.of(int(accepted[everyone].sum()), len(everyone)),
        "errors": Share.of(int(scored.losses[judged, stops[judged]].sum()), len(judged)),
        "mean_rounds": float(gate.from_round + stops[everyone].mean() + 1)
        if gate.adaptive
        else None,
    }
