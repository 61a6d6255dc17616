"""Drawing objects from a subagent: whole, or field by field from one too small to write JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from cusp_agents import limits
from cusp_agents.parts.objects import LOST, Json, as_json, field_name, read_object
from cusp_agents.parts.schemas import ValueShape, shape_of, strict_schema
from cusp_agents.parts.unfinished import cut_object
from cusp_agents.protocol.client import RoleClient
from cusp_agents.records import Draw, Sample
from cusp_agents.replies.evidence import unusable
from cusp_agents.replies.reasoning import spoken
from cusp_agents.support.sync import gather

_DEEPEST = 4  # a schema may hold itself
_VALUE_TOKENS = 24  # of a field, beside its key
_LIKELY_ITEMS = 20  # of a list; a longer one gets more room once it is cut
_MOST_AT_FIRST = 4096  # tokens, which leaves a local server's context room for the pages
_GROWTH = 3
_WORDS = {True: "yes", False: "no"}

Drawn = tuple[list[Draw], list[Sample]]


@dataclass(frozen=True)
class _Blank:
    path: tuple[str, ...]
    shape: ValueShape


def _blanks(shape: ValueShape, path: tuple[str, ...] = ()) -> Iterator[_Blank]:
    for key in shape.declared:
        if (inner := shape.member(key)) and inner.declared and len(path) < _DEEPEST:
            yield from _blanks(inner, (*path, key))
        elif inner:
            yield _Blank((*path, key), inner)


def _tokens(shape: ValueShape, depth: int = 0) -> int:
    """Estimate the tokens that a value of this shape takes, with room to spare."""
    if depth < _DEEPEST and shape.keyword("type") == "array":
        return int(shape.keyword("maxItems") or _LIKELY_ITEMS) * _tokens(shape.item(0), depth + 1)
    members = {key: shape.member(key) for key in shape.declared if depth < _DEEPEST}
    inner = (len(key) // 3 + _tokens(own, depth + 1) for key, own in members.items() if own)
    return sum(inner) or _VALUE_TOKENS


def _wants_room(draw: Draw, room: int) -> bool:
    """Tell whether a reply was cut in the middle of its object, by a limit that can grow."""
    # One that stopped well short of the limit met the end of the model's context.
    met_limit = not draw.output_tokens or draw.output_tokens > room / 2
    if draw.status != "cut_off" or not met_limit or room >= limits.REPLY_TOKENS:
        return False
    return cut_object(spoken(draw.text)) is not None


@dataclass(frozen=True)
class ObjectDraws:
    """The draws that are `due`, by (number, temperature), of objects that answer `question`."""

    client: RoleClient
    schema: str
    question: str
    context: str
    due: Sequence[tuple[int, float]]

    async def draw(self, *, is_function: bool = False) -> Drawn:
        """Draw the objects in the way that suits the model's profile."""
        is_small = self.client.prompts.profile == "small" and not is_function
        return await (self.by_field() if is_small else self.whole())

    async def whole(self) -> Drawn:
        """Draw whole objects. A draw that is cut off is made again with more room."""
        client = self.client
        told = {"question": self.question, "hint": self.context, "schema": self.schema}
        prompt, schema = client.prompts.render("object", **told), strict_schema(self.schema)
        room = max(client.max_tokens, min(_tokens(shape_of(self.schema)), _MOST_AT_FIRST))
        spent: list[Draw] = []
        samples: dict[int, Sample] = {}
        due = [*self.due]
        while due:
            request = replace(client.request(prompt, due), schema=schema, max_tokens=room)
            draws, again = await client.backend.draw(request), []
            for (number, temperature), draw in zip(due, draws, strict=True):
                sample = self._read(draw)
                if number not in samples or sample.status == "ok":  # a failure loses nothing
                    samples[number] = sample
                if _wants_room(draw, room):
                    again.append((number, temperature))
            spent += draws
            due, room = again, min(room * _GROWTH, limits.REPLY_TOKENS)
        return spent, [*samples.values()]

    def _read(self, draw: Draw) -> Sample:
        """Read a draw. What was whole before the token limit may count."""
        found = read_object(draw.text)
        ran_on = self.client.run_on and draw.status == "cut_off" and found.status == "ok"
        return found if draw.status == "ok" or ran_on else unusable(draw)

    async def _blank(self, blank: _Blank) -> tuple[list[Draw], list[Any]]:
        client, shape = self.client, blank.shape
        options = {_WORDS[v] if isinstance(v, bool) else str(v): v for v in shape.options}
        options |= {"none": None} if options and shape.takes_null else {}
        choices = [*options] if 1 < len(options) <= 26 else []
        text = client.prompts.render(
            "field",
            question=self.question,
            field=reduce(field_name, blank.path, ""),
            description=shape.keyword("description") or "",
            type=shape.keyword("type"),
            keys=shape.item(0).declared,
        ).text
        prompt = client.prompts.render("static", question=text, hint=self.context, choices=choices)
        draws = await client.backend.draw(client.request(prompt, self.due, choices))

        def value(draw: Draw) -> Any:
            if shape.keyword("type") == "array" and draw.status == "ok" and "[" in draw.text:
                return draw.text
            if (read := client.read(draw, choices, text)).status != "ok":
                return {LOST: read.error or read.status}
            nothing = shape.takes_null and str(read.claim).lower() in ("none", "null", "n/a")
            return options.get(str(read.claim), None if nothing else read.claim)

        return draws, [*map(value, draws)]

    async def by_field(self) -> Drawn:
        """Ask for each field alone, and make an object of the draws that have one number."""
        if not (blanks := [*_blanks(shape_of(self.schema))]):
            return await self.whole()
        drawn = await gather(*map(self._blank, blanks))
        samples = []
        for index in range(len(self.due)):
            found: Json = {}
            for blank, (_, values) in zip(blanks, drawn, strict=True):
                holder = reduce(
                    lambda outer, key: outer.setdefault(key, {}), blank.path[:-1], found
                )
                holder[blank.path[-1]] = values[index]
            failed = [draws[index] for draws, _ in drawn if draws[index].status == "failed"]
            lost = len(failed) == len(blanks)
            samples.append(unusable(failed[0]) if lost else read_object(as_json(found)))
        return [draw for draws, _ in drawn for draw in draws], samples
