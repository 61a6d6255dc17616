"""Evidence: one short claim about the image, read from a subagent's reply."""

from typing import Literal

from pydantic import BaseModel, Field, JsonValue, ValidationError, field_validator

from cusp_agents.records import Draw, Sample
from cusp_agents.replies.refusals import is_refusal, refused
from cusp_agents.replies.sentences import first_sentence
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import describe

CLAIM_CHARS = 500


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


def json_object(text: str) -> str:
    """What lies between the outer braces: models wrap JSON in fences and remarks."""
    start, end = text.find("{"), text.rfind("}")
    return text[start : end + 1] if 0 <= start < end else text


def unusable(draw: Draw) -> Sample:
    """The sample of a draw whose status is not "ok"."""
    return Sample(status=draw.status, text=draw.text, error=draw.error)


def read_evidence(draw: Draw, form: Literal["json", "text", "whole"]) -> Sample:
    """The claim in a draw: a JSON object's, the first sentence, or the whole reply."""
    if draw.status != "ok":
        return unusable(draw)
    if is_refusal(draw.text):
        return refused(draw.text)
    try:
        if form == "json":
            evidence = Evidence.model_validate_json(json_object(draw.text))
        else:
            evidence = Evidence(claim=first_sentence(draw.text) if form == "text" else draw.text)
    except ValidationError as error:
        return Sample(status="unreadable", text=draw.text, error=describe(error))
    if is_refusal(evidence.claim):
        return refused(draw.text)
    return Sample(text=draw.text, claim=evidence.claim)
