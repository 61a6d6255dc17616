import importlib
import pkgutil

import cusp_agents


def test_every_module_imports():
    """Under `make test-lowest`, this finds a name that an old dependency lacks."""
    names = [each.name for each in pkgutil.walk_packages(cusp_agents.__path__, "cusp_agents.")]
    for name in names:
        if not name.endswith("__main__") and ".embedded" not in name:
            importlib.import_module(name)
    assert "cusp_agents.runner.cluster" in names
