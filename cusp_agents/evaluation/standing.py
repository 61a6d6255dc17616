"""A run's standing in plain words, and the one command to run next."""

import shlex

import numpy as np

from cusp_agents.evaluation.report import Table
from cusp_agents.metrics.bootstrap import Estimate
from cusp_agents.store import RunTable
from cusp_agents.store.files import Layout
from cusp_agents.store.tries import Tries
from cusp_agents.support.text import counted

_ENOUGH_LABELS = 100  # for a certificate at 10% risk to be likely
_MANY_UNSETTLED = 0.1  # of the labelled answers

_ACCURACY = {
    "higher": "is more accurate than its best member",
    "lower": "is less accurate than its best member",
    "the same": "is exactly as accurate as its best member",
    "cannot tell": "is not measurably more or less accurate than its best member",
}
_DETECTION = {
    "higher": "It is better than that member at spotting its own errors.",
    "lower": "It is worse than that member at spotting its own errors.",
    "cannot tell": "Neither is measurably better at spotting its own errors.",
}


def _share(table: Table, row: str, column: str) -> float | None:
    cell = table[row, column]
    return cell.value if isinstance(cell, Estimate) else None


def _against_best_member(table: RunTable, versus: Table | None) -> str:
    labelled = int(table.labelled.sum())
    if not labelled:
        return "No answer is labelled, so it is not known how good the team is."
    if table.has_claims:
        return f"Of {labelled:,} labelled claims, {np.nanmean(table.right):.0%} are true."
    own = f"The team is right on {np.nanmean(table.right):.0%} of {labelled:,} labelled answers"
    if versus is None:
        return f"{own}."
    standing = _ACCURACY.get(str(versus["accuracy", "verdict"]))
    if standing is None:
        return f"{own}. That is too little to tell it from its best member."
    sentence = f"{own}, and {standing} ({_share(versus, 'accuracy', 'member'):.0%})."
    return f"{sentence} {_DETECTION.get(str(versus['auroc', 'verdict']), '')}".rstrip()


def _price(table: RunTable) -> str:
    """Say what a question costs. Of the parts of one answer, one bears the whole cost."""
    items, places = np.unique([row.item for row in table.rows], return_inverse=True)
    money, replies = np.full((2, len(items)), np.nan)
    np.fmax.at(money, places, table.costs("money"))
    np.fmax.at(replies, places, table.costs("replies"))
    if np.isnan(money).any():
        return f"A question takes {replies.mean():,.1f} replies."
    return f"A thousand questions cost ${1000 * money.mean():,.2f}."


def describe_standing(table: RunTable, summary: Table, versus: Table | None, risk: float) -> str:
    """Say how a team stands against its best member, what it costs, and what a gate would pass.

    `summary` and `versus` are the tables of `summary_table` and `best_member_table`.
    """
    if not len(table):
        return "No question is finished yet."
    sentences = [_against_best_member(table, versus), _price(table)]
    if unsettled := int(table.unsettled.sum()):
        sentences.append(f"{counted(unsettled, 'unsettled grade')} did not count as right.")
    if table.labelled.any() and (coverage := _share(summary, "team", "coverage")) is not None:
        sentences.append(
            f"In hindsight, a gate with {100 * risk:g}% errors would let {coverage:.0%} through; "
            "expect less of a certified one."
        )
    return " ".join(sentences)


def _suits_tuning(table: RunTable) -> bool:
    """Tell whether `tune` takes the run, and would have the first try on its labels."""
    run = table.run
    begins_with_answers = run.plan.direct == 0 and run.plan.answer_by == "pool"
    if not begins_with_answers or run.manifest.setting("graph") or run.manifest.setting("fit"):
        return False
    if Layout(run.path).tuning.exists():
        return True
    return len(set(table.groups)) >= _ENOUGH_LABELS and not Tries(run.path).batches


def next_command(table: RunTable, risk: float) -> str:
    """Name the command that brings the run nearest to a certified policy."""
    run, labelled = shlex.quote(str(table.run.path)), int(table.labelled.sum())
    if table.unsettled.sum() > _MANY_UNSETTLED * labelled:
        return f"cusp label {run} --unsettled"
    lacks_labels = labelled < min(_ENOUGH_LABELS, len(table))
    more = f" --next {_ENOUGH_LABELS - labelled}" if lacks_labels else ""
    if _suits_tuning(table):
        return f"cusp tune {run}{more} --risk {risk:g}"
    return f"cusp {'label' if lacks_labels else 'calibrate'} {run}{more} --risk {risk:g}"
