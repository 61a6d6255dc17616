"""What each model's draws cost, from the table that `genai-prices` ships and the scenario's keys.

The table is read as it was installed. Nothing is fetched.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from cusp_agents.records import Draw, Price
from cusp_agents.scenario.model_specs import ModelSpec

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Listing = tuple[str, str]  # the table's names of a provider and of one of its models

_PROVIDERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "gemini": "google",
    "openrouter": "openrouter",
}
# Only their makers serve these, so a gateway charges about the maker's price.
_CLOSED = {"openai": r"gpt-\d|o\d\b", "anthropic": "claude-", "google": "gemini-"}
_HALF_PRICE = ("flex", "batch")


class Rates(NamedTuple):
    """Dollars for a million tokens of each kind."""

    input: float
    cached: float
    cache_write: float
    output: float


_FLAT = Rates(1.0, 1.0, 1.0, 1.0)


@cache
def _listed_model(listing: Listing) -> "ModelInfo":
    from genai_prices.data_snapshot import get_snapshot

    provider, model = listing
    return get_snapshot().find_provider_model(model, None, provider, None)[1]


@cache
def _provider_at(url: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    providers = get_snapshot().providers
    return next((each.id for each in providers if re.match(each.api_pattern, url)), None)


@cache
def _listing(backend: str, model: str, url: str) -> Listing | None:
    """Find a model in the table: by its address, by its backend, or else by its maker."""
    provider = _provider_at(url) if url.startswith("https:") else None
    provider = provider or _PROVIDERS.get(backend)
    if backend == "openai" and not url:
        provider = "openai"
    if backend == "langchain" and ":" in model:  # as in "bedrock_converse:amazon.nova-pro-v1:0"
        prefix, _, model = model.partition(":")
        provider = provider or prefix.partition("_")[0]
    model = model.removeprefix("models/")
    makers = [maker for maker, names in _CLOSED.items() if re.match(names, model)]
    for candidate in filter(None, [provider, *makers]):
        with suppress(LookupError):
            if _listed_rates((candidate, model)):
                return candidate, model
    return None


@cache
def _listed_rates(listing: Listing, tier: str | None = None, prompt_size: int = 0) -> Rates | None:
    """Read a model's rates in one tier of service. Some rise with the tokens of the prompt."""
    context = {"processing" if tier == "batch" else "service_tier": tier} if tier else None
    prices = _listed_model(listing).get_prices(datetime.now(UTC), context)

    def rate(price: Any) -> float:
        passed = [step.price for step in getattr(price, "tiers", ()) if prompt_size > step.start]
        return float(passed[-1] if passed else getattr(price, "base", price))

    if prices.input_mtok is None or prices.output_mtok is None:
        return None
    read = (prices.input_mtok, prices.cache_read_mtok, prices.cache_write_mtok)
    given = [prices.input_mtok if price is None else price for price in read]
    return Rates(*map(rate, [*given, prices.output_mtok]))


@dataclass(frozen=True)
class ModelPrice:
    """One model's `Price`: its place in the table, and what a scenario sets in the table's place.

    A price that is set scales the listed ones, so cached tokens and tiers keep their discounts.
    """

    listing: Listing | None = None
    input: float | None = None
    cached: float | None = None
    output: float | None = None

    def __call__(self, draw: Draw) -> float:
        prompt_size = 1000 * math.ceil(draw.input_tokens / 1000)
        rates = _rates(self, draw.tier, prompt_size)
        fresh = draw.input_tokens - draw.cached_tokens - draw.cache_write_tokens
        tokens = (fresh, draw.cached_tokens, draw.cache_write_tokens, draw.output_tokens)
        return sum(count * rate for count, rate in zip(tokens, rates, strict=True)) / 1e6


@cache
def _rates(price: ModelPrice, tier: str | None, prompt_size: int) -> Rates:
    usual = standard = actual = _FLAT
    if listing := price.listing:
        usual = _listed_rates(listing) or _FLAT
        standard = _listed_rates(listing, None, prompt_size) or _FLAT
        actual = _listed_rates(listing, tier, prompt_size) or _FLAT
    share = 0.5 if tier in _HALF_PRICE and actual == standard else 1.0

    def scale(own: float | None, listed: float) -> float:
        if own is None:
            return share if listing else 0.0
        return share * own / listed

    read = scale(price.input, usual.input)
    cached = read if price.cached is None else scale(price.cached, usual.cached)
    scales = (read, cached, read, scale(price.output, usual.output))
    return Rates(*(rate * factor for rate, factor in zip(actual, scales, strict=True)))


def is_local(spec: ModelSpec) -> bool:
    """Say whether the model runs on the user's own hardware, where nobody charges for it."""
    in_cloud = spec.model.endswith("cloud") or any("ollama.com" in url for url in spec.url)
    return spec.backend == "embedded" or (spec.backend == "ollama" and not in_cloud)


def _own_price(spec: ModelSpec, typed: ModelSpec) -> ModelPrice | None:
    url = next(iter(spec.url), "")
    listing = None if is_local(spec) else _listing(spec.backend, spec.model, url)
    if not _has_price(typed):
        return ModelPrice(listing, cached=spec.cached_price) if listing else None
    if listing and not all(_listed_rates(listing) or _FLAT):  # a rate of 0 cannot be scaled
        listing = None
    return ModelPrice(listing, typed.input_price, typed.cached_price, typed.output_price)


def _has_price(spec: ModelSpec) -> bool:
    return spec.input_price is not None or spec.output_price is not None


def prices_of(specs: Mapping[str, ModelSpec]) -> dict[str, Price]:
    """Find the price of each table's model, where it is known.

    A table that sets none takes that of a table with the same model at the same place. Local
    models are free beside one that has a price; a team of them alone has no prices.
    """
    places = {table: (spec.backend, spec.model, *spec.url) for table, spec in specs.items()}
    typed = {places[table]: spec for table, spec in specs.items() if _has_price(spec)}
    prices: dict[str, Price] = {}
    for table, spec in specs.items():
        source = spec if _has_price(spec) else typed.get(places[table], spec)
        if price := _own_price(spec, source):
            prices[table] = price
    free = {table: ModelPrice() for table, spec in specs.items() if is_local(spec)}
    return {**free, **prices} if prices else {}


def unpriced_models(specs: Mapping[str, ModelSpec]) -> list[str]:
    """Name the models that someone may charge for, and that have no price."""
    prices = prices_of(specs)
    charged = (spec for table, spec in specs.items() if table not in prices and not is_local(spec))
    return sorted({spec.model for spec in charged})
