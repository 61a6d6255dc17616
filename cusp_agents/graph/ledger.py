"""Keeping account of a graph that runs outside `run` and `ask`: its usage, and its traces."""

import asyncio
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from langgraph.errors import GraphInterrupt

from cusp_agents.graph.gate import answer_from_labels
from cusp_agents.graph.pictures import images_of
from cusp_agents.graph.reply import GraphTurn
from cusp_agents.graph.state import Node, TeamState, Update, trace_of
from cusp_agents.graph.team import Team
from cusp_agents.records import Answer, DataInfo, Event, Manifest, Trace
from cusp_agents.store import Label, Run, add_labels
from cusp_agents.store.journal import Journal, current_journal
from cusp_agents.store.labels import standing_labels
from cusp_agents.store.recorder import SharedRecorder

LIVE = DataInfo(source="a deployed graph", format="live", fingerprint="live")


def manifest_of(team: Team, data: DataInfo) -> Manifest:
    """Describe a new run of `team`, but for its models."""
    return Manifest(
        made_by="record" if data is LIVE else "run",
        name=team.scenario.name,
        kind="static" if team.plan.is_static and not team.scenario.graph else "trajectory",
        agents=list(team.scenario.subagents),
        scenario=team.scenario.model_dump(mode="json"),
        prompts=team.prompts.hashes,
        gate=team.gate.digest if team.gate else "",
        code=team.code,
        data=data,
    )


class Ledger:
    """Counts what each turn spends. With a `folder`, it adds the turn to the run there."""

    def __init__(self, team: Team, folder: str | Path | None = None) -> None:
        self._team = team
        self._recorder: SharedRecorder | None = None
        if folder:
            manifest, allowed = manifest_of(team, LIVE), team.scenario.allow_changes
            self._recorder = SharedRecorder(folder, manifest, allow_changes=allowed)

    def around(self, name: str, node: Any) -> Any:
        """Wrap the graph's node `name`, so that its calls are counted and recorded."""
        if not isinstance(node, Node):
            return node

        async def step(state: Mapping[str, Any]) -> Update:
            if name == "intake":
                return self._begin_turn(state, await node.step(state))
            if not state.get("cusp_turn"):
                return await node.step(state)
            try:
                update = await self._count_calls(node, state)
            except GraphInterrupt:
                if name == "ask" and (
                    stored := await asyncio.to_thread(self._stored_answer, state)
                ):
                    return stored
                raise
            if name == "gate" and (update.get("decision") or {}).get("action") == "ask":
                await self.keep({**state, **update})  # to be seen while it waits
            # A person who fills in some fields has not vouched for the others.
            if name == "ask" and not self._team.plan.output_schema:
                await self.label(state["cusp_turn"]["id"], Answer.model_validate(update["answer"]))
            return update

        return Node(step, name)

    def _begin_turn(self, state: Mapping[str, Any], update: Update) -> Update:
        if self._recorder is None or update.get("cusp_turn") or current_journal():
            return update
        turn = GraphTurn.begin(self._team.scenario, state.get("id"), in_chat=False)
        return update | {"cusp_turn": turn.model_dump(mode="json")}

    def _stored_answer(self, state: Mapping[str, Any]) -> Update | None:
        """Find what a person has answered since the turn began, in the viewer or in a sheet."""
        if self._recorder is None:
            return None
        turn = GraphTurn.model_validate(state["cusp_turn"])
        began = datetime.fromtimestamp(turn.started, UTC).isoformat(timespec="seconds")
        labels = [
            label
            for label in standing_labels(Run(self._recorder.path).labels.get(turn.id, []))
            if label.origin  # which the reply to an earlier interrupt lacks
            and label.created >= began
        ]
        return answer_from_labels(cast(TeamState, state), labels)

    async def _count_calls(self, node: Node, state: Mapping[str, Any]) -> Update:
        events: list[Event] = []
        journal = Journal(state["cusp_turn"]["id"], sink=events.append)
        with journal.opened():
            update = await node.step(state)
        if not (events and isinstance(update, dict)):
            return update
        if self._recorder is not None:
            await asyncio.to_thread(self._recorder.record_events, events)
        usage = {role: used.model_dump() for role, used in journal.usage(self._team.prices).items()}
        return update | {"cusp_turn": {"spent": [usage]}}

    async def keep(self, state: Mapping[str, Any]) -> None:
        """Add the state's trace to the run, in place of an earlier one of this turn."""
        if self._recorder is None:
            return
        trace, turn = trace_of(state), GraphTurn.model_validate(state["cusp_turn"])
        images = await images_of(self._team, trace.question)
        question = {
            "id": turn.id,
            "images": [image.sha256 for image in images],
            "metadata": turn.changes,
        }
        kept: Trace = trace.model_copy(
            update={
                "question": trace.question.model_copy(update=question),
                "position": round(turn.started * 1000),  # an order that all processes agree on
                "usage": turn.usage,
                "seconds": time.time() - turn.started,
            }
        )
        await asyncio.to_thread(self._recorder.record, kept, images)

    async def label(self, id: str, answer: Answer) -> None:
        """Store a person's answer as the gold of a question that the team was unsure of."""
        if self._recorder is not None:
            gold = answer.value if answer.choice is None else answer.choice
            label = Label(id=id, answer=gold, source="interrupt")
            await asyncio.to_thread(add_labels, self._recorder.path, [label])
