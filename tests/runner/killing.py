"""Kills a scripted run at random points, then lets it finish: python -m tests.runner.killing DIR"""

import asyncio
import os
import random
import signal
import sys
import time
from pathlib import Path

from cusp_agents import open_run, run
from cusp_agents.testing import ScriptedBackend
from tests.teams import scripted_team, seeded, stored_draws, write_questions

KILLS, QUESTIONS = 50, 120
IDS = [f"q{number}" for number in range(QUESTIONS)]


class Watchful(ScriptedBackend):
    """Kills its process when told to, and reports a stored call that is repeated."""

    calls_left, stored = 10**9, set()

    async def draw(self, request):
        slot = request.slot
        for sampling in request.draws:
            if (slot.item, slot.role, slot.agent, slot.round, sampling.number) in self.stored:
                print("repeated", slot, flush=True)
        Watchful.calls_left -= 1
        if (
            Watchful.calls_left == 0
        ):  # SIGALRM has no handler, so it ends the process as SIGKILL does
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 5e-3))
        elif Watchful.calls_left < -10:
            os.kill(os.getpid(), signal.SIGKILL)
        await asyncio.sleep(0)
        return await super().draw(request)


def team():
    tables = {f"subagents.{name}": name for name in "abc"}
    tables |= {"captioner": "captioner", "orchestrator": "orchestrator"}
    models = {table: Watchful(seeded, model=name, batch_size=2) for table, name in tables.items()}
    return scripted_team(models, in_flight=3)


if __name__ == "__main__":
    folder, chance = Path(sys.argv[1]), random.Random(0)
    data = write_questions(folder / "data", QUESTIONS)
    run(team(), data=data, out=folder / "undisturbed")
    time.sleep(0.1)  # so that no thread of that run is left to fork with
    for _ in range(KILLS):
        calls = chance.randint(1, 80)
        if not (child := os.fork()):
            Watchful.calls_left = calls
            run(team(), data=data, out=folder / "killed")
            os._exit(0)
        print("killed" if os.WIFSIGNALED(os.waitpid(child, 0)[1]) else "finished", flush=True)
        Watchful.stored = set(stored_draws(open_run(folder / "killed"), IDS))
    run(team(), data=data, out=folder / "killed")
