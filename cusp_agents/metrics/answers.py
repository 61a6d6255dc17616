"""The graded answers of a team or of one member, and the figures that they earn."""

from dataclasses import dataclass, replace

import numpy as np

from cusp_agents.metrics.bootstrap import Measure, Resamples, only, rank
from cusp_agents.metrics.ranking import Flags, Floats, Ranking


@dataclass(frozen=True)
class GradedAnswers:
    """One answer to each question, with the score by which it is trusted.

    Attributes:
        right: 1 for a right answer, 0 for any other, and NaN for a question that is left out.
        answered: Whether an answer was given. A failed, refused or unreadable one was not.
        unsettled: Whether nothing could tell if the answer meets its gold. It is not right.
        scores: Higher means less trust, and NaN is no score.
    """

    right: Floats
    answered: Flags
    unsettled: Flags
    scores: Floats

    def on(self, chosen: Flags) -> "GradedAnswers":
        """Leave out all but the chosen questions."""
        return replace(self, right=only(self.right, chosen), unsettled=self.unsettled & chosen)

    @property
    def right_if_answered(self) -> Floats:
        """The grades without the failures, which any signal would find."""
        return only(self.right, self.answered)

    def counts(self) -> dict[str, int]:
        """Count the wrong and the unsettled answers. A failure is neither."""
        wrong = (self.right_if_answered == 0) & ~self.unsettled
        return {"wrong": int(wrong.sum()), "unsettled": int(self.unsettled.sum())}

    def ranking(self, *, failures: bool = False) -> Ranking:
        """Sort the answers by score. With `failures`, those are wrong and the least trusted."""
        right = self.right if failures else self.right_if_answered
        return rank(only(self.scores, self.answered), right)

    def measures(self, drawn: Resamples, risk: float) -> dict[str, Measure]:
        """Measure accuracy and coverage, which failures lower, and the areas, which omit them."""
        ranking = self.ranking()
        acceptable = self.on(~np.isnan(self.scores)).ranking()
        return {
            "accuracy": drawn.mean(self.right),
            "auroc": drawn.auroc(ranking),
            "auarc": drawn.auarc(ranking),
            "coverage": drawn.coverage(acceptable, ~np.isnan(self.right), risk),
        }
