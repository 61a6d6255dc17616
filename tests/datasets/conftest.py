import json

import pytest

from cusp_agents.datasets import load_dataset


@pytest.fixture
def read(tmp_path, picture):
    (tmp_path / "own" / "pictures").mkdir(parents=True)
    (tmp_path / "own" / "pictures" / "a.png").write_bytes(picture.read_bytes())

    def load(content, name="quiz.csv", **settings):
        if isinstance(content, list):
            content, name = json.dumps(content), "quiz.json"
        path = tmp_path / "own" / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        dataset = load_dataset(path, **settings)
        load.notes = dataset.notes
        return list(dataset)

    return load
