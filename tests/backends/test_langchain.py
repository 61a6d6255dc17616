from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_ollama import ChatOllama

from cusp_agents.backends import Request, Sampling, guard
from cusp_agents.backends.langchain import LangChainBackend
from tests.loopback import Fault


async def test_the_global_cache_is_passed_by_and_the_models_own_options_are_kept(server):
    model = ChatOllama(model="m", base_url=server.url, num_ctx=1234, temperature=0)
    set_llm_cache(InMemoryCache())
    try:
        for _ in range(3):
            request = Request("Hi", draws=(Sampling(1, 0.9),))
            (draw,) = await guard(LangChainBackend(model)).draw(request)
    finally:
        set_llm_cache(None)
    sent = [(body["options"]["num_ctx"], body["options"]["temperature"]) for body in server.bodies]
    assert sent == [(1234, 0.9)] * 3
    assert (model.temperature, model.cache, draw.sent["verified"]) == (0, None, False)


async def test_a_reply_that_never_ended_is_degenerate(server):
    server.faults.append(Fault(content="a a a", finish=None))
    backend = guard(LangChainBackend(ChatOllama(model="m", base_url=server.url)))
    assert (await backend.draw(Request("Hi")))[0].status == "degenerate"
