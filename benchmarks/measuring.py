"""What the benchmarks share: timing, peak memory, and figures with their intervals."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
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


def in_child(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of Python with these arguments. Its output is dropped."""
    started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return time.perf_counter() - started, usage.ru_maxrss / MAXRSS_PER_MB
