import threading

from cusp_agents.backends import Request, Sampling
from cusp_agents.backends.function import connect_function
from cusp_agents.scenario import SubagentSpec


async def test_a_sync_function_past_its_timeout_still_counts_against_concurrency():
    calls, release = [], threading.Event()

    def slow(image, instruction):
        calls.append(instruction)
        release.wait()
        return "<think>Hm.</think>Done"

    backend = connect_function(slow, SubagentSpec(function="slow", concurrency=1, timeout=0.2))
    draws = await backend.draw(Request("first", draws=(Sampling(),) * 3))
    assert ([draw.status for draw in draws], calls) == (["failed"] * 3, ["first"])
    release.set()
    (draw,) = await backend.draw(Request("second"))
    assert (draw.text, calls) == ("Done", ["first", "second"])
