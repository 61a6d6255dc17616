import re

from benchmarks.refusals import capped, cases


def test_each_over_limit_input_is_refused_clearly_under_a_memory_cap(tmp_path):
    for name, arguments in cases(tmp_path):
        done = capped(arguments)
        assert done.returncode == 2, (name, done.stderr)
        assert re.match(r"error: .*(over|less than or equal|nest)", done.stderr), (
            name,
            done.stderr,
        )
