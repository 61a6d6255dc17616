"""Two runs as the page sees them, from the code behind `cusp compare`."""

from collections.abc import Sequence

from cusp_agents.evaluation.comparing import comparison_of
from cusp_agents.evaluation.pairing import Paired
from cusp_agents.evaluation.report import Comparison
from cusp_agents.records import Record
from cusp_agents.store import open_run
from cusp_agents.viewer.source import ShownRun


class ShownPair(Record):
    """A comparison, and the id that each shared question has in either run."""

    comparison: Comparison
    pairs: list[tuple[str, str]]


def pair_of(sources: Sequence[ShownRun]) -> ShownPair:
    """The two runs compared, or an `InputError` if they share no question."""
    paired = Paired([open_run(source.run.path) for source in sources])
    found = comparison_of(paired)
    return ShownPair(
        comparison=found,
        pairs=[(a.id, b.id) for a, b in zip(*paired.asked, strict=True)],
    )
