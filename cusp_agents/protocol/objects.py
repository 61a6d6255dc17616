"""Drawing objects from a subagent: whole, or field by field from one too small to write JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from cusp_agents.parts.objects import LOST, Json, as_json, field_name, read_object
from cusp_agents.parts.schemas import ValueShape, shape_of, strict_schema
from cusp_agents.protocol.client import RoleClient
from cusp_agents.records import Draw, Sample
from cusp_agents.replies.evidence import unusable
from cusp_agents.support.sync import gather

_DEEPEST = 4  # a schema may hold itself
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


@dataclass(frozen=True)
class ObjectDraws:
    """The draws that are `due`, by (number, temperature), of objects that answer `question`."""

    client: RoleClient
    schema: str
    question: str
    context: str
    due: Sequence[tuple[int, float]]

    async def whole(self) -> Drawn:
        """Draw whole objects. One that was complete before the token limit may count."""
        client = self.client
        told = {"question": self.question, "hint": self.context, "schema": self.schema}
        request = client.request(client.prompts.render("object", **told), self.due)
        draws = await client.backend.draw(replace(request, schema=strict_schema(self.schema)))

        def read(draw: Draw) -> Sample:
            found = read_object(draw.text)
            ran_on = client.run_on and draw.status == "cut_off" and found.status == "ok"
            return found if draw.status == "ok" or ran_on else unusable(draw)

        return draws, [*map(read, draws)]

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
