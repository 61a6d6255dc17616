"""What `tune` found, and the files that it leaves: the run's record, the plot and the scenario."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import Field

from cusp_agents.calibration.gate import Gate
from cusp_agents.calibration.shares import Share
from cusp_agents.errors import InputError
from cusp_agents.evaluation.report import Line, Panel, Plot
from cusp_agents.records import Question, Record
from cusp_agents.scenario.fit import Fit
from cusp_agents.support.outputs import check_output, replacing, starts_with
from cusp_agents.support.versioned import VersionedFile

_HEADER = "# Written by `cusp tune`."
_NO_MODELS = (
    "# The samples were made elsewhere, so it names no models. In Python:\n"
    "#   Gate.load(gate file).decide(pool(samples, fit=fit file))\n"
)


class Point(Record):
    """One way to answer, as the labels that did not choose it estimate it.

    Attributes:
        members: In the order of asking.
        price: The mean of a question, with its second opinions.
        coverage: The most that a threshold accepts within the risk, in hindsight.
    """

    members: list[str]
    cascade: bool = False
    price: float
    accuracy: float
    coverage: float

    @property
    def name(self) -> str:
        """Its members, as in "a, then b" or "a + b"."""
        return (", then " if self.cascade else " + ").join(self.members)


class Tuning(Record, VersionedFile):
    """A run's `tuning.json`: the last tuning, and the questions that every tuning designs on.

    Attributes:
        unit: Of the prices: "calls" unless every member has a price.
        design_labels: How many labelled questions chose the policies.
        test_labels: How many others test them.
        alone: Each member by itself.
        policies: From the cheapest to the best.
        chosen: The policy that was certified, or else the one under test.
        certified: What its gate accepts; None without a certificate.
    """

    kind = "tuning"
    made_by = "cusp tune RUN --risk 0.1"

    format_version: int = 1
    risk: float
    delta: float
    unit: Literal["dollars", "calls"]
    design_labels: int = 0
    test_labels: int = 0
    alone: list[Point] = []
    policies: list[Point] = []
    chosen: Point | None = None
    certified: Share | None = None
    design: list[str] = Field([], repr=False)

    def plot(self) -> Plot:
        """Plot coverage against price."""
        scale = 1000 if self.unit == "dollars" else 1

        def line(label: str, points: list[Point], joined: bool) -> Line:
            x, y = [scale * each.price for each in points], [each.coverage for each in points]
            return Line(label=label, x=x, y=[*y], joined=joined)

        lines = [
            line("Policies, in hindsight", self.policies, joined=True),
            line("Each model alone, in hindsight", self.alone, joined=False),
        ]
        if self.chosen and (share := self.certified):
            x, y = [scale * self.chosen.price], [share.count / share.total]
            certified = Line(label="Certified", x=x, y=[*y], low=[share.low], high=[share.high])
            lines.append(certified.model_copy(update={"joined": False}))
        panel = Panel(
            x_label="Dollars a thousand questions" if scale > 1 else "Calls a question",
            y_label=f"Share accepted at a risk of {self.risk:g}",
            lines=lines,
            marked=True,
            log_x=scale > 1 and all(each.price > 0 for each in self.alone),
        )
        return Plot(name="tuning", title="Coverage against price", panels=[panel])


def scenario_files(path: Path) -> tuple[Path, Path]:
    """Name the fit and the gate that lie beside a tuned scenario."""
    return path.with_suffix(".fit.json"), path.with_suffix(".gate.json")


def check_scenario_output(path: Path) -> None:
    """Refuse to write over anything but an earlier tuned scenario and its two files."""
    check_output(path, "tuned scenario", starts_with(_HEADER))
    fit_file, gate_file = scenario_files(path)
    Fit.check_output(fit_file)
    Gate.check_output(gate_file)


@dataclass(frozen=True)
class Tuned:
    """What `tune` found. Without a `gate`, nothing is certified yet.

    Attributes:
        fit: The chosen policy; None while too few labels can choose one.
        settings: Its scenario, but for the fit and the gate. Empty for a run of `cusp score`.
        to_label: The questions that need a label, or whose labels may certify something better.
        more_needed: About how many labels that takes. None if no number promises it.
        tries: The number of this try on the run's labels, which decides its share of δ.
    """

    tuning: Tuning
    fit: Fit | None = None
    gate: Gate | None = field(default=None, repr=False)
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    to_label: list[Question] = field(default_factory=list, repr=False)
    more_needed: int | None = None
    tries: int = 1

    def save(self, path: str | Path) -> None:
        """Write the scenario file, and beside it the fit and the gate that it names."""
        if self.fit is None or self.gate is None:
            raise InputError("no policy is certified, so there is no scenario: label `to_label`")
        check_scenario_output(path := Path(path))
        fit_file, gate_file = scenario_files(path)
        self.fit.save(fit_file)
        self.gate.save(gate_file)
        files = {"fit": fit_file.name, "gate": {"file": gate_file.name, "otherwise": "abstain"}}
        promise = (
            f"With {1 - self.gate.delta:.0%} confidence, at most {self.gate.risk:.1%} "
            "of the accepted answers are wrong."
        )
        with replacing(path) as file:
            file.write(f"{_HEADER} {promise}\n{'' if self.settings else _NO_MODELS}")
            file.write(tomlkit.dumps((self.settings or {"kind": "static"}) | files))
