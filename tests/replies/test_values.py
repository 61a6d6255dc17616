import subprocess
import sys

import pytest

from cusp_agents import pool
from cusp_agents.consensus import Policy
from cusp_agents.records import Verdict
from cusp_agents.replies.values import same, value_of


def table(text):
    return [tuple(part.strip() for part in line.split(" | ")) for line in text.strip().splitlines()]


EQUAL = table(r"""
0.25 | 1/4
¾ | \dfrac{3}{4}
2½ | 2.5
-2 1/2 | −2.5
2\frac{1}{4} | 2.25
12,500 | 12 500
1.234,50 € | EUR 1234.5
0,75 | 75%
forty-two | 42.0
two hundred and five | 205
two thirds | 2/3
two and a half | 2.5
dreizehn | 13
二十三 | 23
2.5 million | 2,500,000
$3k | 3000 dollars
45 cents | \$0.45
3 \times 10^{8} | 3e8
15 per cent | 15\%
1.5 km | 1500 metres
100 °C | 373.15 K
36 km/h | 10 m/s
4 cm² | 4 square centimeters
5 metres per second | 5 m/s
2 hours | 120 mins
8 Mb | 1 MB
90^\circ | 90 degrees
7 pears | seven
3π cm | $3\pi$ cm
\sqrt{8} | 2√2
\frac{\sqrt{2}}{2} | 1/√2
\frac{\pi}{2} | π/2
(x+1)^2 | x^2 + 2x + 1
x > 3 | 3 < x
y = 2x + 1 | 1 + 2x
x = 4 | 4
4 July 1976 | July 4th, 1976
1976-07-04 | 04.07.1976
3/4/2020 | 03-04-2020
3:30 P.M. | 15:30
Yes. | oui
red, green and blue | Blue, red, green
(1, 0.5) | (1,1/2)
The Café. | cafe
U.S.A. | USA
""")
DIFFERENT = table(r"""
4π | 4
5² | 5
2x | 2
1.5 | 15
fifteen | fifty
twenty-one | twenty
€9 | $9
3 mV | 3 MV
2 GB | 2 Gb
5 m | 5 kg
5 cm | 5 cm²
2^100 | 2^100+1
x ≥ 2 | x > 2
k = 7 | k ≠ 7
x^2 | x^3
2019-2020 | 2020-2021
May 3, 2020 | May 4, 2020
3 am | 3 pm
Yes, it is. | No, it is not.
(1, 2) | (2, 1)
[0, 1) | (0, 1)
There are sixteen cars | There are seventeen cars
The fuse is rated 5 mA | The fuse is rated 5 A
It costs £4 in all | It costs €4 in all
So AB > CD | So AB < CD
""")
OPEN = table(r"""
3 cats | 3 dogs
C | C++
car | automobile
3 x 4 | 4 x 3
3/4/2020 | March 4, 2020
1999 | May 1999
The red one | The red car
It is 0.5 m long | Its length is 50 cm
elf | 11
""")
HOSTILE = [
    "9^9^9^9",
    "9**9**9**9",
    "(2^999)^999^2",
    "1e99999999",
    "exp(exp(exp(99)))",
    "sin(9^999)",
]
HOSTILE += ["(" * 99 + "1" + ")" * 99, "__import__('os').abort()", "1/0", "√(-1)", "5 km^9/s^-9"]


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [(*p, v) for pairs, v in [(EQUAL, True), (DIFFERENT, False), (OPEN, None)] for p in pairs],
)
def test_same(a, b, verdict):
    assert same(value_of(a), value_of(b)) is same(value_of(b), value_of(a)) is verdict
    assert len(pool({"a": a, "b": b}).round.classes) == (1 if verdict else 2)


@pytest.mark.parametrize("text", HOSTILE)
def test_no_text_is_run_or_computed_without_bound(text):
    assert len(pool({"a": text, "b": "7"}).round.classes) == 2


class Agreeable:
    name = "agreeable"

    def __init__(self):
        self.asked = []

    async def entails(self, pairs, context=""):
        self.asked += pairs
        return [Verdict(premise=a, hypothesis=b, entails=True) for a, b in pairs]


def test_plain_cases_never_reach_the_judge():
    judge = Agreeable()
    result = pool({"a": ["0.5", "1/2", "a half"], "b": ["0.7"]}, judge=judge)
    assert (result.round.classes, judge.asked) == (["0.5", "0.7"], [])


@pytest.mark.parametrize(
    ("samples", "judge"), [(["12", "12 cm", "12 m"], None), (["some", "3", "4"], Agreeable())]
)
def test_no_third_sample_joins_two_that_differ(samples, judge):
    [opinion] = pool({"a": samples}, judge=judge).round.opinions
    assert [sample.class_index for sample in opinion.samples] == [0, 0, 1]


def test_a_statement_loses_only_what_the_question_said():
    samples = {"a": ["The kite is red.", "Red", r"\boxed{red}"], "b": ["The tail is red."]}
    assert pool(samples, question="What colour is the kite?").round.pool == [0.5, 0.5]


def test_the_literal_rule_compares_strings():
    assert pool({"a": "Yes", "b": "yes"}, policy=Policy(classes="literal")).uncertainty == 1


def test_plain_words_load_no_library_for_units_or_mathematics():
    code = (
        "import sys, cusp_agents; cusp_agents.pool({'a': ['cat', '3 dogs', '1/2']});"
        "assert not {'pint', 'mpmath'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
