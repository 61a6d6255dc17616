"""Which questions a fit has seen the labels of. No guarantee may rest on those."""

from cusp_agents.records import Question
from cusp_agents.scenario.fit import Fit
from cusp_agents.store.independence import content_key, independent_groups
from cusp_agents.store.reader import Run
from cusp_agents.support.seeds import fingerprint

_DIGITS = 8


def marks_of(question: Question, run: Run) -> set[str]:
    """What a question is known by in another run: its id and text, its group, and its content.

    Samples made elsewhere may share a text and differ in a picture, so there the id counts.
    """
    marks = [fingerprint(question.id, question.text)]
    marks += [fingerprint("group", question.group)] * (question.group is not None)
    if question.images or question.image_names or run.manifest.asked_team:
        marks.append(content_key(question))
    return {mark[:_DIGITS] for mark in marks}


def fit_of(run: Run) -> Fit | None:
    """The fit that gave a run's answers, if one did."""
    stored = run.manifest.setting("fit")
    return Fit.model_validate(stored) if stored else None


def seen_by_fit(run: Run) -> set[str]:
    """The ids of the questions that the run's fit was fitted on, and of all in their groups."""
    if (fit := fit_of(run)) is None:
        return set()
    seen, groups = set(fit.fitted_on.seen.split()), independent_groups(run)
    spent = {groups[trace.question.id] for trace in run if marks_of(trace.question, run) & seen}
    return {item for item, group in groups.items() if group in spent}
