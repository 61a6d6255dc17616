"""What a run stores, as typed records. `docs/run-format.md` describes them.

Stored runs must open in every later release, so a field is only ever added, with a default.
"""

from cusp_agents.health import Health
from cusp_agents.records.base import Record
from cusp_agents.records.calls import (
    Call,
    Draw,
    DrawStatus,
    Event,
    Grouping,
    Judging,
    Price,
    Prices,
    Role,
    Served,
    Slot,
    Usage,
    Verdict,
)
from cusp_agents.records.manifest import DataInfo, Manifest, ModelInfo, StoredSettings
from cusp_agents.records.rounds import (
    Answer,
    Branch,
    Claim,
    ClassRule,
    Comparing,
    Explanation,
    GradedBy,
    Opinion,
    Pattern,
    Round,
    Sample,
    SampleStatus,
    Scores,
)
from cusp_agents.records.traces import Change, Counterfactual, Decision, Question, Trace

__all__ = [
    "Answer",
    "Branch",
    "Call",
    "Change",
    "Claim",
    "ClassRule",
    "Comparing",
    "Counterfactual",
    "DataInfo",
    "Decision",
    "Draw",
    "DrawStatus",
    "Event",
    "Explanation",
    "GradedBy",
    "Grouping",
    "Health",
    "Judging",
    "Manifest",
    "ModelInfo",
    "Opinion",
    "Pattern",
    "Price",
    "Prices",
    "Question",
    "Record",
    "Role",
    "Round",
    "Sample",
    "SampleStatus",
    "Scores",
    "Served",
    "Slot",
    "StoredSettings",
    "Trace",
    "Usage",
    "Verdict",
]
