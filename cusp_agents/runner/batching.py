"""Finding which members of a run can be asked through a batch API."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from cusp_agents.backends import BACKENDS
from cusp_agents.backends.batches import BatchApi, Batches
from cusp_agents.errors import InputError
from cusp_agents.graph import Team
from cusp_agents.runner.observer import Observer
from cusp_agents.support.text import listed


def check_batchable(team: Team) -> None:
    """Refuse a team whose requests depend on one another, as each step may take a day."""
    if not team.plan.is_static or team.plan.is_long or team.builder:
        raise InputError("batches are for one round on the question itself: leave out --batch")


@asynccontextmanager
async def open_batches(
    team: Team, folder: Path, observer: Observer, *, queues: bool
) -> AsyncIterator[Batches]:
    """Open the batches of the run in `folder`. Without `queues`, only earlier ones are read."""
    members = {
        table: spec.connection()
        for table, spec in team.scenario.model_specs().items()
        if table.startswith("subagents.")
    }
    apis: dict[str, BatchApi] = {}
    async with AsyncExitStack() as stack:
        for table, spec in members.items():
            if spec.backend in ("openai", "anthropic") and table not in team.given:
                backend = BACKENDS.get(spec.backend)(spec)
                stack.push_async_callback(backend.aclose)
                if (find := getattr(backend, "batch_api", None)) and (api := await find()):
                    apis[table] = api
        if queues and not apis:
            raise InputError("no member has OpenAI's or Anthropic's batch API: leave out --batch")
        if queues and (others := [spec.model for t, spec in members.items() if t not in apis]):
            observer.note(f"There is no batch API for {listed(others)}, which is asked directly")
        with (batches := Batches(folder, apis, queues=queues)).opened():
            yield batches
