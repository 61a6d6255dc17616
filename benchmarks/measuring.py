"""What the benchmarks share: timing, peak memory, and figures with their intervals."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec, module_from_spec
from statistics import median

from scipy.stats import binomtest

MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def share(count: int, total: int) -> str:
    """A share with its 95% Wilson interval."""
    if not total:
        return "undefined"
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count}/{total} = {count / total:.2%} ({low:.2%} to {high:.2%})"


def spread(values: Sequence[float], pattern: str = ".2f") -> str:
    """The median of a few measurements, with their range and number."""
    middle, low, high = (format(pick(values), pattern) for pick in (median, min, max))
    return f"{middle} ({low} to {high}, n = {len(values)})"


def timed(work: Callable[[], object]) -> float:
    """The seconds that `work` takes."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


# A child's peak memory starts at its parent's, so a bare interpreter stands between the two.
_LAUNCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def in_child(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of Python with these arguments. Its output is dropped."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    started = time.perf_counter()
    peak = int(subprocess.check_output(command))
    return time.perf_counter() - started, peak / MAXRSS_PER_MB


def skip_uqlm_inits(*packages: str) -> None:
    """Register uqlm and these of its packages in `sys.modules`, without running their `__init__`.

    Those files import dozens of dependencies that we do not install, and its scorers do not use.
    """
    for name in ("uqlm", *(f"uqlm.{package}" for package in packages)):
        if (spec := find_spec(name)) is None:
            raise SystemExit("uqlm is missing: pip install --no-deps uqlm")
        sys.modules[name] = module_from_spec(spec)
