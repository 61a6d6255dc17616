"""Prices come from the table, a scenario can override them, and none is made up."""

import genai_prices
import pytest

from benchmarks.providers import CLAUDE, GPT
from cusp_agents.records import Draw, Usage
from cusp_agents.scenario import ModelSpec
from cusp_agents.scenario.prices import prices_of, unpriced_models
from tests.teams import write_scenario

DRAW = Draw(input_tokens=1000, cached_tokens=600, cache_write_tokens=300, output_tokens=10)


def price_of(draw=DRAW, **table):
    price = prices_of({"a": ModelSpec(**table)}).get("a")
    return price and price(draw)


@pytest.mark.parametrize("tokens", [1000, 272_000, 272_001])
@pytest.mark.parametrize(
    ("provider", "table"),
    [
        ("openai", {"backend": "openai", "model": GPT}),
        ("openai", {"backend": "openai", "model": GPT, "url": "http://gateway/v1"}),
        ("openai", {"backend": "python", "model": GPT}),
        ("anthropic", {"backend": "anthropic", "model": CLAUDE}),
        ("google", {"backend": "gemini", "model": "gemini-2.5-pro"}),
        ("openrouter", {"backend": "openrouter", "model": "openai/gpt-4o"}),
        ("aws", {"backend": "langchain", "model": "bedrock_converse:amazon.nova-pro-v1:0"}),
        (
            "deepseek",
            {"backend": "openai", "model": "deepseek-chat", "url": "https://api.deepseek.com/v1"},
        ),
    ],
)
def test_a_draw_costs_what_the_table_says(provider, table, tokens):
    usage = genai_prices.Usage(
        input_tokens=tokens, cache_read_tokens=600, cache_write_tokens=300, output_tokens=10
    )
    model = table["model"].removeprefix("bedrock_converse:")
    listed = genai_prices.calc_price(usage, model, provider_id=provider).total_price
    draw = DRAW.model_copy(update={"input_tokens": tokens})
    assert price_of(draw, **table) == pytest.approx(float(listed))


@pytest.mark.parametrize("tier", ["flex", "batch"])
@pytest.mark.parametrize("own", [{}, {"input_price": 1, "output_price": 3}])
@pytest.mark.parametrize("model", [GPT, CLAUDE])
def test_the_slow_tiers_cost_half(model, own, tier):
    table = {"backend": "openai", "model": model, **own}
    halved = price_of(DRAW.model_copy(update={"tier": tier}), **table)
    assert halved == pytest.approx(price_of(**table) / 2)


def test_a_scenario_overrides_the_table_and_keeps_its_discounts():
    claude, own = {"backend": "anthropic", "model": CLAUDE}, {"input_price": 1, "output_price": 3}
    assert price_of(**claude, **own) == pytest.approx((100 + 60 + 375 + 30) / 1e6)
    assert price_of(**claude, **own, cached_price=0) == pytest.approx((100 + 375 + 30) / 1e6)
    assert price_of(backend="openai", model="ours", **own) == pytest.approx(1030 / 1e6)


def test_an_open_model_on_some_server_has_no_price_and_a_local_one_is_free():
    own = ModelSpec(backend="openai", model="gpt-oss-20b", url="http://gpu:8000/v1")
    specs = {"own": own, "local": ModelSpec(model="gemma3"), "cloud": ModelSpec(model="x:cloud")}
    assert (prices_of(specs), unpriced_models(specs)) == ({}, ["gpt-oss-20b", "x:cloud"])
    assert prices_of(specs | {"gpt": ModelSpec(backend="openai", model=GPT)})["local"](DRAW) == 0


def test_a_sum_knows_what_it_leaves_out():
    total = Usage.of([DRAW], lambda draw: 2.0) + Usage.of([DRAW]) + Usage.of([DRAW])
    assert (total.cost, total.whole_cost, total.unpriced_tokens) == (2, None, 2020)
    assert Usage.of([Draw(text="no tokens are reported")], lambda draw: 0.0).cost is None


@pytest.mark.parametrize(
    ("models", "said"),
    [
        ([GPT], "cost 0.000"),
        ([GPT, "a"], "cost at least 0.000"),
        (["a"], "cost unknown (no price for a: set input_price and output_price)"),
    ],
)
def test_a_run_and_a_question_show_money(cusp, server, questions, tmp_path, models, said):
    server.models.append(GPT)
    members = {f"m{n}": server.model("openai", model=name) for n, name in enumerate(models)}
    table = {"kind": "static", "samples": 1, "subagents": members}
    scenario = write_scenario(tmp_path / "team.toml", table)
    assert said in cusp("run", scenario, "--data", questions, "--out", tmp_path / "run")[1]
    assert (
        said in cusp("ask", "Which?", "--choice", "x", "--choice", "y", "--scenario", scenario)[1]
    )
