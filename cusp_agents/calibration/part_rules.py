"""What a gate on fields or claims holds beside its threshold."""

from typing import Literal

from cusp_agents.calibration.part_bounds import PartBounds
from cusp_agents.calibration.shares import Share
from cusp_agents.records import Record

WhyHeld = Literal["wrong too often", "too few labels", "not certified", "by request"]


class KindRule(Record):
    """The certificate of one kind of field. Without a `threshold` it is `held`."""

    risk: float
    threshold: float | None
    held: WhyHeld | None = None


class PartRules(Record):
    """The rules by kind of field, and for whole documents.

    Attributes:
        own_risks: The kinds that were certified one by one. The others share the gate's risk.
        whole_threshold: A document is accepted whole if all its parts are, and are within this.
            None if whole documents have no certificate.
        coverage: The calibration's parts that the gate accepts.
    """

    kinds: dict[str, KindRule]
    own_risks: list[str] = []
    whole_risk: float
    whole_threshold: float | None
    coverage: Share

    @property
    def bounds(self) -> PartBounds:
        """The thresholds, to apply to arrays."""
        certified = {
            k: rule.threshold for k, rule in self.kinds.items() if rule.threshold is not None
        }
        return PartBounds(certified, whole_threshold=self.whole_threshold)
