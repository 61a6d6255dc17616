from typing import Any, ClassVar

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_ollama import ChatOllama

from cusp_agents.backends import Request, Sampling, guard
from cusp_agents.backends.langchain import LangChainBackend, from_spec
from cusp_agents.errors import AccessDenied
from cusp_agents.scenario import ModelSpec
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


class Provider(BaseChatModel):
    """Raises or gives each of `script` in turn. A message is a reply's metadata."""

    script: Any
    temperature: float | None = None
    model: str = "m"
    max_retries: int = 6
    _llm_type: ClassVar[str] = "provider"

    def _generate(self, messages, stop=None, run_manager=None, **_):
        step = self.script(self) if callable(self.script) else self.script.pop(0)
        if isinstance(step, Exception):
            raise step
        message = AIMessage("Sorry, I cannot answer.", response_metadata=step)
        return ChatResult(generations=[ChatGeneration(message=message)])


def error(name, **attributes):
    return type(name, (Exception,), attributes)("it failed")


def botocore(code, status):
    response = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return error("ClientError", response=response)


@pytest.mark.parametrize(
    ("raised", "retries"),
    [
        (botocore("ThrottlingException", 400), 0),
        (error("ClientError", code=429), 0),
        (error("ModelRateLimitError"), 0),
        (botocore("InternalServerException", 500), 1),
        (error("IncompleteStreamError", is_retryable=True), 1),
    ],
)
async def test_bedrocks_and_googles_passing_faults_are_tried_again(server, raised, retries):
    backend = guard(LangChainBackend(Provider(script=[raised, {}])), ModelSpec(retries=retries))
    assert (await backend.draw(Request("Hi")))[0].status == "ok"


async def test_a_refused_key_stops_the_work():
    backend = guard(LangChainBackend(Provider(script=[botocore("AccessDeniedException", 403)])))
    with pytest.raises(AccessDenied):
        await backend.draw(Request("Hi"))


@pytest.mark.parametrize(
    "metadata",
    [
        {"stopReason": "guardrail_intervened"},
        {"stop_reason": "content_filtered"},
        {"finish_reason": "unheard of", "normalized_finish_reason": "content_filter"},
    ],
)
async def test_a_filters_canned_text_is_no_answer(metadata):
    (draw,) = await guard(LangChainBackend(Provider(script=[metadata]))).draw(Request("Hi"))
    assert (draw.status, draw.text) == ("failed", "")


async def test_a_temperature_that_the_class_itself_refuses_is_left_out():
    def reply(model):
        return ValueError("`temperature` is not supported for m") if model.temperature else {}

    (draw,) = await guard(LangChainBackend(Provider(script=reply))).draw(Request("Hi"))
    assert (draw.status, "without a temperature" in draw.notes[0]) == ("ok", True)


@pytest.mark.parametrize(("package", "off"), [("langchain_google_genai", 1), ("langchain_aws", 0)])
def test_a_providers_own_retries_are_off(monkeypatch, package, off):
    monkeypatch.setattr(Provider, "__module__", package)
    spec = ModelSpec(model="m", options={"class": f"{__name__}:Provider", "script": []})
    assert from_spec(spec)._model.max_retries == off
