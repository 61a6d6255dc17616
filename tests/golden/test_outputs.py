"""The main commands give the figures that they gave. They may give further ones."""

import json
from contextlib import chdir

import pytest

from cusp_agents.backends import BACKENDS
from tests.golden.outputs import FOLDER, outputs
from tests.golden.study import scripted_model


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, chdir(tmp_path_factory.mktemp("golden")):
        patch.setitem(BACKENDS._registered, "scripted", scripted_model)
        return outputs()


def leaves(value, path=""):
    if isinstance(value, list):
        value = dict(enumerate(value)) | {"length": len(value)}
    if not isinstance(value, dict):
        return {path: value}
    found = {}
    for key, inner in value.items():
        found |= leaves(inner, f"{path}/{key}")
    return found


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.json")), ids=lambda file: file.stem)
def test_a_command_gives_its_golden_output(results, file):
    expected, found = leaves(json.loads(file.read_text())), leaves(results[file.stem])
    changed = {
        path: (figure, found.get(path, "missing"))
        for path, figure in expected.items()
        if found.get(path, "missing") != pytest.approx(figure, abs=2e-4)
    }
    assert changed == {}
