"""What made a run: `run.json`."""

from operator import not_
from typing import Annotated, Literal

from pydantic import (
    Field,
    JsonValue,
    PlainSerializer,
)

from cusp_agents.records.base import Record
from cusp_agents.records.calls import Served
from cusp_agents.support.secrecy import scrubbed, storable

# Settings that are written out with only the harmless values of their options.
StoredSettings = Annotated[dict[str, JsonValue], PlainSerializer(lambda table: storable(table))]
ScrubbedText = Annotated[str, PlainSerializer(scrubbed)]


class ModelInfo(Record):
    """What a backend knows of its model. `vision` is None where the server does not say."""

    backend: str
    model: str
    revision: str | None = None  # a digest or a commit
    arithmetic: str = Field("", exclude_if=not_)  # of an embedded model, as "bfloat16"
    server_version: str | None = None
    vision: bool | None = None
    warnings: list[ScrubbedText] = []


class DataInfo(Record):
    """Where a run's questions came from, and which were chosen."""

    source: str = ""
    format: str = ""
    fingerprint: str = ""  # of the data file's content
    total: int | None = None  # questions selected for the run
    skipped: dict[str, int] = {}  # questions left out, by reason
    seed: int | None = None  # of a random subset
    sample: int | None = None


class Manifest(Record):
    """What made a run."""

    format_version: int = 1
    package_version: str = ""
    created: str = ""
    made_by: Literal["run", "score", "replay", "record"] | None = None  # None if it is unknown
    comparison_rules: int = 1  # the version of the rules that classed and graded its answers
    name: str = ""
    kind: Literal["trajectory", "static"] = "trajectory"
    agents: list[str] = []
    scenario: StoredSettings = Field(default_factory=dict)  # resolved; empty for `cusp score`
    scoring: StoredSettings = {}  # the settings of `cusp score`; empty for `cusp run`
    prompts: dict[str, str] = {}  # SHA-256 of each template
    gate: str = ""  # hash of the gate file, if the scenario has one
    replay: StoredSettings = {}  # what `cusp replay` changed; empty for any other run
    models: list[ModelInfo] = []
    served: list[Served] = Field([], exclude_if=not_)  # the versions that have answered
    code: dict[str, str] = {}  # by table, a hash of the user's own code in it
    data: DataInfo = DataInfo()
    notes: list[ScrubbedText] = []  # shown with every report of the run
    allowed_changes: list[str] = Field([], exclude_if=not_)  # those notes that are of a change
    learnt: list[str] = Field([], exclude_if=not_)  # those notes that its draws brought
    unusable: dict[str, list[str]] = {}  # by table, the questions on which it stopped the run
    mended: list[int] = Field([], exclude_if=not_)  # offsets of damaged traces that were redone

    @property
    def asked_team(self) -> bool:
        """Whether the draws came from the scenario's team, which saw the pictures.

        It holds for a replay of such a run too, and not for samples that were made elsewhere.
        """
        return bool(self.scenario)

    @property
    def is_original(self) -> bool:
        """Whether the scenario, run again as it is stored, gives scores like this run's."""
        return self.made_by in ("run", "record")

    def setting(self, key: str) -> JsonValue:
        """A top-level setting, from whichever command made the run; None if it has none."""
        replayed = self.replay.get("settings")
        return (
            self.scoring | self.scenario | (replayed if isinstance(replayed, dict) else {})
        ).get(key)
