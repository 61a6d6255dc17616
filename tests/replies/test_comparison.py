import subprocess
import sys

import pytest

from cusp_agents import pool
from cusp_agents.consensus import Policy
from cusp_agents.records import Verdict
from cusp_agents.replies.comparison import Match, compare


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
(1, 0.5) | (1,1/2)
U.S.A. | USA
The Café. | café
A dog. | It is a dog
MILL BAKERY | Mill Bakery
In the box | in the box!
KLM 482 | KLM482
ｶﾒﾗ | カメラ
猫です。 | 猫
1.299,- € | €1,299
18,90 € | 18.9
–4 | -4
5M | five million
3万 | 30000
5百万 | 5,000,000
0.50 | 0.5
26/01/15 | 2015-01-26
07:30 | 7:30 am
[1, 2, 3, 4] | (1,2,3,4)
{1, 2} | {2, 1}
There are two cats | There are 2 cats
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
KLM 482 | RTX 482
Hepatitis A | Hepatitis B
aa | Aa
Co | CO
xK7pQ2 | XK7PQ2
A- | A
7+ | 7
C | C++
07:30 | 19:30
120/80 | 150/100
04/28 | 03/21
3億 | 3
The door is open | The door is not open
It fell to -3 at night | It fell to 3 at night
2 white ducks and 4 brown ducks | 2 white ducks and 7 brown ducks
""")
OPEN = table(r"""
3 cats | 3 dogs
7 pears | seven
red, green and blue | blue, red, green
Café | cafe
bò | bơ
Sales rose by 12% | Sales fell by 12%
It fell by 12% | -12%
on the box | in the box
Full Moon | Full
A major | major
3.10 | 3.1
2/10 | 3/15
3:45 | 15:45
14C | 14
5m | 5
0815 | 815
(310) | 310
25.000 | 25
1.299 € | €1.299
0.5% | 0.5
about 7 | 7
f'(x) | f(x)
4471-xk | 4471-kx
2 red and 3 blue | 5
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
    [(*p, v) for pairs, v in zip([EQUAL, DIFFERENT, OPEN], Match, strict=True) for p in pairs],
)
def test_three_verdicts(a, b, verdict):
    assert compare(a, b) is compare(b, a) is verdict
    assert len(pool({"a": a, "b": b}).round.classes) == (1 if verdict is Match.SAME else 2)


ASKED = table("""
What is the price? | 2.50 | 2.5 | same
Which version is it? | 0.10 | 0.1 | cannot tell
How many pears are in the bowl? | There are 7 pears in the bowl. | seven | same
How many pears are in the bowl? | 7 apples | 7 | cannot tell
How many cats and dogs are there? | 3 cats | 3 dogs | cannot tell
What colour is the cat by the dog? | The cat is black. | The dog is black. | cannot tell
What is the dog chasing? | The dog is chasing a cat. | cat | same
What is the dog chasing? | A cat is chasing the dog. | cat | cannot tell
Which sea animal is it? | The animal is a sea lion. | lion | cannot tell
Is the door open? | The door isn't open. | No, it is shut. | same
Is the door open? | Yes, maybe. | Yes | cannot tell
Is it red or blue? | Yes, it is red. | Yes, it is blue. | cannot tell
Which are birds? Select all that apply. | A, C | C and A | same
Put the stages in order. | egg, larva, pupa | egg, pupa, larva | different
What is the password? | Tiger | tiger | cannot tell
图中有几个苹果？ | 图中有4个苹果。 | 4 | same
图中有猫吗？ | 图中没有猫。 | no | same
""")


@pytest.mark.parametrize(("question", "a", "b", "verdict"), ASKED)
def test_the_question_accounts_for_its_own_words(question, a, b, verdict):
    assert compare(a, b, question) is compare(b, a, question) is Match(verdict)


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
    ("samples", "judge", "classes"),
    [(["12", "12 cm", "12 m"], None, [0, 1, 2]), (["some", "3", "4"], Agreeable(), [0, 0, 1])],
)
def test_no_third_sample_joins_two_that_differ(samples, judge, classes):
    [opinion] = pool({"a": samples}, judge=judge).round.opinions
    assert [sample.class_index for sample in opinion.samples] == classes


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
