"""A program written against a release keeps working."""

import importlib
import json
from pathlib import Path

import pytest

from tests.released.surface import flags, members

RELEASED = json.loads((Path(__file__).with_name("f7b3846") / "surface.json").read_text())


def test_every_module_can_still_be_imported():
    assert all(importlib.import_module(path) for path in RELEASED["modules"])


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_name_takes_the_arguments_that_it_took(name):
    path, _, attribute = name.partition(":")
    now = members(getattr(importlib.import_module(path), attribute))
    for member, before in RELEASED["names"][name].items():
        names, by_place = [p[0] for p in now[member]], [p for p in before if p[1] != "KEYWORD_ONLY"]
        assert {p[0] for p in before} <= set(names)
        assert [p[:2] for p in now[member][: len(by_place)]] == [p[:2] for p in by_place]
        assert {p[0] for p in now[member] if p[2]} <= {p[0] for p in before if p[2]}


def test_every_command_takes_the_flags_that_it_took():
    now = flags()
    for command, before in RELEASED["flags"].items():
        options = {flag for flag in before if flag.startswith("-")}
        assert options <= set(now[command])


def test_a_name_that_moved_is_the_same_object():
    from cusp_agents.backends.recorded import Recorded
    from cusp_agents.choices import read_choice
    from cusp_agents.images import prepare_image

    import cusp_agents
    from cusp_agents.backends import images
    from cusp_agents.store.journalled import JournalledBackend

    assert (Recorded, prepare_image) == (JournalledBackend, images.prepare_image)
    assert read_choice is cusp_agents.read_choice
