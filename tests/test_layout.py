import ast
from collections import Counter
from pathlib import Path

import cusp_agents


def test_no_two_public_classes_have_one_name():
    files = Path(cusp_agents.__file__).parent.rglob("*.py")
    parts = (part for file in files for part in ast.parse(file.read_bytes()).body)
    names = Counter(part.name for part in parts if isinstance(part, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []
