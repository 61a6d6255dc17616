"""How a file of samples is read and pooled."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self

from pydantic import model_validator

from cusp_agents.consensus import Policy
from cusp_agents.datasets.answers import AnswerFormat
from cusp_agents.scenario.fit import FitSetting
from cusp_agents.scenario.identity import Essentials, essentials, inherited
from cusp_agents.scenario.loading import with_overrides
from cusp_agents.scenario.schemas import SchemaSetting
from cusp_agents.scenario.specs import JudgeSpec, Samples
from cusp_agents.support.validation import Settings


class ScoreSettings(Settings):
    """The settings of `cusp score`. Those that a scenario has too mean the same here."""

    numbered_from: Literal[0, 1] | None = None  # None where the prompt lettered the options
    extract: bool = False  # compare free-form replies by their short answers
    answer_format: AnswerFormat = "auto"
    encoding: str | None = None
    min_valid: Samples = 1
    normalize: Literal["classes", "options"] = "classes"
    judge: JudgeSpec = JudgeSpec()
    fit: FitSetting = None
    output_schema: SchemaSetting = None

    @model_validator(mode="after")
    def _model_has_a_use(self) -> Self:
        if self.judge.model and self.judge.kind == "exact":
            raise ValueError("the exact judge takes no model: add --judge nli or --judge llm")
        if self.judge.kind == "llm" and not self.judge.model:
            raise ValueError("the llm judge needs a model: name it with --judge-model")
        return self

    def following(self, stored: Mapping[str, object]) -> Self:
        """These settings, but for the defaults that have changed since a run was made."""
        changes = inherited(essentials(self.stored(stored), {}), self)
        return self.model_validate(with_overrides(self.model_dump(exclude_unset=True), changes))

    def identity(self, members: Iterable[str]) -> Essentials:
        """What shapes the probabilities of options. A fit names its own members."""
        shaping = essentials(self, {}).items()
        found = {key: value for key, value in shaping if key.startswith(("fit.", "min_valid"))}
        return found if self.fit else {"members": ", ".join(sorted(members)), **found}

    @property
    def policy(self) -> Policy:
        """How samples become a score."""
        return Policy(self.min_valid, self.normalize, self.judge.compare, self.judge.classes)
