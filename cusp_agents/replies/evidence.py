"""The two sides of a round: the orchestrator's instruction, and a subagent's evidence."""

import re
from typing import Literal

from pydantic import BaseModel, Field, JsonValue, ValidationError, field_validator

from cusp_agents.records import Draw, Sample
from cusp_agents.replies.json_fields import field_in, opens_object
from cusp_agents.replies.refusals import is_refusal, refused
from cusp_agents.replies.sentences import finished_part, finished_sentence, first_sentence
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import describe

_LONGEST = 8_000  # characters of a reply that are searched
_LABEL = re.compile(
    r"^[^\w\n]{0,9}(?:(?:my|next|first) ){0,2}(?:question|instruction|request) ?\d{0,2}\**:\**",
    re.IGNORECASE | re.MULTILINE,
)
_BULLET = re.compile(r"^(?:[-*•>]|\d{1,2}[.)]) ")
_GREETING = (
    r"(?:sure(?: thing)?|ok(?:ay)?|certainly|of course|absolutely|alright|all right|great|got it"
    r"|understood|no problem|hello|hi|claro|bien sûr|natürlich|gerne?|好的|当然)"
)
_OPENING = re.compile(rf"\W{{0,3}}{_GREETING}(?:[!.,:，。！]+\s*| [-–—] )(?=\S)", re.IGNORECASE)
_REMARK = re.compile(
    rf"\W{{0,3}}(?:{_GREETING}\W*$|i\b|we\b|let(?:['’]s| us| me)\b|here(?:['’]s| is| are)\b|thank"
    r"|as an? |(?:plan|reasoning|thought|note)\**:|to (?:solve|answer|determine|find)\b)",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"[?？][\"'”*]*$|^\W{0,3}(?:please|describe|look|count|read|identify|list|name|tell|report|state"
    r"|compare|find|check|examine|give|locate|transcribe|say|measure|estimate|determine|observe)\b",
    re.IGNORECASE,
)


def without_greeting(text: str) -> str:
    """Strip `text` of an opening "Sure!", if more follows."""
    opening = _OPENING.match(text)
    return text[opening.end() :] if opening else text


def _sentences(line: str) -> list[str]:
    found = []
    while line := line.strip():
        found.append(finished_sentence(line) or line)
        line = line[len(found[-1]) :]
    return found


def is_request(text: str) -> bool:
    """Tell whether any sentence of `text` is a question, or an order to look."""
    return any(_REQUEST.search(sentence) for sentence in _sentences(text))


def _paragraphs(text: str) -> list[list[str]]:
    """The sentences of each line that is no heading, from the first "Question:" on."""
    if label := _LABEL.search(text):
        text = text[label.end() :]
    lines = (_BULLET.sub("", without_greeting(line.strip())) for line in text.splitlines())
    return [_sentences(line) for line in lines if re.search(r"\w", line) and line[0] != "#"]


def _in_prose(text: str, *, one_sentence: bool, cut_off: bool) -> str | None:
    paragraphs = _paragraphs(text)
    for sentences in paragraphs:
        kept = [s for s in sentences if _REQUEST.search(s) or not _REMARK.match(s)]
        if requests := [place for place, each in enumerate(kept) if _REQUEST.search(each)]:
            return kept[requests[0]] if one_sentence else " ".join(kept[: requests[-1] + 1])
    # No request is recognized in another language, or in a statement to be completed.
    rest = [sentence for sentences in paragraphs for sentence in sentences]
    rest = [each for each in rest if not _REMARK.match(each)] or rest
    rest = [each for each in rest if not re.fullmatch(rf"{_GREETING}\W*", each, re.IGNORECASE)]
    rest = [each for each in rest if not each.rstrip("*").endswith(":")] or rest[:one_sentence]
    return None if cut_off or not rest else rest[0] if one_sentence else " ".join(rest)


def read_instruction(draw: Draw, *, one_sentence: bool = False) -> str | None:
    """Read the instruction in a draw that is whole, or was cut off after it."""
    cut_off = draw.status == "cut_off"
    text = field_in(draw.text, "instruction") or field_in(draw.text, "question")
    if text is None and not opens_object(draw.text):
        prose = finished_part(draw.text) if cut_off else draw.text
        text = _in_prose(prose[:_LONGEST], one_sentence=one_sentence, cut_off=cut_off)
    text = one_line(without_greeting(text or "")).strip("\"'“”* ")
    return text if re.search(r"\w", text) else None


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
    """Make the sample of a draw whose status is not "ok"."""
    return Sample(status=draw.status, text=draw.text, error=draw.error)


def _claim(draw: Draw, form: Form) -> str | None:
    whole = draw.status == "ok"
    if form == "json":
        return field_in(draw.text, "claim")
    if form == "whole":
        return draw.text if whole else None
    return (first_sentence if whole else finished_sentence)(without_greeting(draw.text))


def read_evidence(draw: Draw, form: Form, *, run_on: bool = False) -> Sample:
    """Read the claim in a draw: a JSON object's, the first sentence, or the whole reply.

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
