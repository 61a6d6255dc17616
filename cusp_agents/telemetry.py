"""OpenTelemetry spans. There are none until `enable` is called or CUSP_OTEL=1 is set.

The GenAI conventions are not stable yet, so their names are all in this module.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from cusp_agents.errors import MissingExtra
from cusp_agents.records import Draw, Round
from cusp_agents.scenario import ModelSpec

Attributes = Mapping[str, object]

_tracer: Any = None


def enable(provider: Any = None) -> None:
    """Send spans to `provider`; without one, to the application's, or else to an OTLP exporter.

    The exporter reads the standard OTEL_EXPORTER_OTLP_* variables. Spans hold no prompt or reply.
    """
    global _tracer
    try:
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider

        provider = provider or trace.get_tracer_provider()
        if isinstance(provider, trace.ProxyTracerProvider):
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.trace.export import BatchSpanProcessor

            provider = TracerProvider()
            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    except ImportError:
        raise MissingExtra("otel", "OpenTelemetry") from None
    _tracer = provider.get_tracer("cusp_agents")


def disable() -> None:
    """Make no more spans."""
    global _tracer
    _tracer = None


def enable_if_asked() -> None:
    """Follow the CUSP_OTEL variable."""
    if _tracer is None and os.environ.get("CUSP_OTEL", "").lower() in ("1", "true"):
        enable()


class Span:
    """A span, or nothing where they are off."""

    def __init__(self, inner: Any = None) -> None:
        self._inner = inner

    def set(self, attributes: Attributes) -> None:
        """Add the attributes that have a value."""
        if self._inner is not None:
            self._inner.set_attributes({k: v for k, v in attributes.items() if v is not None})

    def drew(self, draws: Sequence[Draw]) -> None:
        """Note the outcome of a model call."""
        reasons = {"ok": "stop", "cut_off": "length", "failed": "error"}
        self.set(
            {
                "gen_ai.response.finish_reasons": [reasons.get(d.status, d.status) for d in draws],
                "gen_ai.usage.input_tokens": sum(draw.input_tokens for draw in draws),
                "gen_ai.usage.cache_read.input_tokens": sum(d.cached_tokens for d in draws) or None,
                "gen_ai.usage.output_tokens": sum(draw.output_tokens for draw in draws),
                "gen_ai.request.temperature": draws[-1].sent.get("temperature"),
                "gen_ai.request.seed": draws[-1].sent.get("seed"),
                "error.type": "failed" if all(d.status == "failed" for d in draws) else None,
            }
        )

    def pooled(self, round_: Round) -> None:
        """Note a round's scores."""
        scores = round_.scores.model_dump() if round_.scores else {}
        names = ("uncertainty", "conflict", "entropy_bits", "jsd_bits", "models", "classes")
        self.set({"cusp.round": round_.index, **{f"cusp.{n}": scores.get(n) for n in names}})


@contextmanager
def span(name: str, attributes: Attributes, *, client: bool = False) -> Iterator[Span]:
    """A span round the block."""
    if _tracer is None:
        yield Span()
        return
    from opentelemetry.trace import SpanKind

    kind = SpanKind.CLIENT if client else SpanKind.INTERNAL
    with _tracer.start_as_current_span(name, kind=kind, record_exception=False) as inner:
        (current := Span(inner)).set(attributes)
        try:
            yield current
        except Exception as error:
            current.set({"error.type": type(error).__name__})
            raise


def chat_attributes(spec: ModelSpec, draws: int, max_tokens: int, *, json: bool) -> Attributes:
    """Of a model call."""
    server = urlsplit(spec.url[0]) if len(spec.url) == 1 and _tracer is not None else None
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": spec.backend,
        "gen_ai.request.model": spec.model,
        "gen_ai.request.max_tokens": max_tokens,
        "gen_ai.request.choice.count": draws if draws != 1 else None,
        "gen_ai.output.type": "json" if json else "text",
        "server.address": server and server.hostname,
        "server.port": server and server.port,
    }


def agent_attributes(name: str) -> Attributes:
    """Of a subagent's turn."""
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def workflow_attributes(name: str, item: str) -> Attributes:
    """Of a whole question."""
    return {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": name,
        "gen_ai.conversation.id": item,
    }
