"""Evidence: one short claim about the image, read from a subagent's reply."""

from typing import Literal

from pydantic import BaseModel, Field, JsonValue, ValidationError, field_validator

from cusp_agents.records import Draw, Sample
from cusp_agents.replies.instructions import without_greeting
from cusp_agents.replies.json_fields import field_in
from cusp_agents.replies.refusals import is_refusal, refused
from cusp_agents.replies.sentences import finished_sentence, first_sentence
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import describe

CLAIM_CHARS = 500

Form = Literal["json", "text", "whole"]


class Evidence(BaseModel):
    """One short claim about the image."""

    claim: str = Field(max_length=CLAIM_CHARS)

    @field_validator("claim")
    @classmethod
    def _tidy(cls, claim: str) -> str:
        """Drop differences that carry no meaning, so that they cost no verdict."""
        claim = one_line(claim).rstrip(". ")
        if not claim:
            raise ValueError("it is empty")
        return claim


EVIDENCE_SCHEMA: dict[str, JsonValue] = {
    "type": "object",
    "properties": {"claim": {"type": "string"}},
    "required": ["claim"],
    "additionalProperties": False,
}


def unusable(draw: Draw) -> Sample:
    """The sample of a draw whose status is not "ok"."""
    return Sample(status=draw.status, text=draw.text, error=draw.error)


def _claim(draw: Draw, form: Form) -> str | None:
    whole = draw.status == "ok"
    if form == "json":
        return field_in(draw.text, "claim")
    if form == "whole":
        return draw.text if whole else None
    return (first_sentence if whole else finished_sentence)(without_greeting(draw.text))


def read_evidence(draw: Draw, form: Form, *, run_on: bool = False) -> Sample:
    """The claim in a draw: a JSON object's, the first sentence, or the whole reply.

    With `run_on`, a claim counts that was whole before the draw was cut off.
    """
    claim = _claim(draw, form)
    if draw.status != "ok" and not (run_on and draw.status == "cut_off" and claim):
        return unusable(draw)
    if is_refusal(draw.text) or is_refusal(claim or ""):
        return refused(draw.text)
    if claim is None:
        return Sample(status="unreadable", text=draw.text, error='it has no JSON with a "claim"')
    try:
        return Sample(text=draw.text, claim=Evidence(claim=claim).claim)
    except ValidationError as error:
        return Sample(status="unreadable", text=draw.text, error=describe(error))
