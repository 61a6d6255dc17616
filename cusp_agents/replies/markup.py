"""What is common to all replies: markup, answer markers and numbers.

Every pattern here does a bounded amount of work at each position, so reading takes linear time.
"""

import re
from fractions import Fraction

_BRACES = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,80}+\}){0,80}+\}){0,200}+)\}"
_BOXED = re.compile(rf"\\(?:boxed|fbox) ?{_BRACES}")
_STYLED = re.compile(rf"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)) ?{_BRACES}")
_MARKUP = re.compile(r"\*\*+|__+|`+|\\[()\[\]]|\\?\$|</?(?:b|i|em|strong)>")
# Group 1 is mathematics between dollar signs; the rest is money.
_DOLLAR = re.compile(
    r"(\$\$|\$(?=\S)(?:\\\$|[^$\n]){1,300}+(?<=\S)\$(?!\d)|\$ [^$\n]{1,300}+(?<= )\$(?! ?\d))"
    r"|\\\$|\$(?= ?-?[\d.])|(?<=\d)\$|(?<=\d )\$"
)
_POWER = re.compile(r"(?<=[\d)xy])\*\*(?=\d)")
_DEGREES = re.compile(r"(?<=\d) ?(?:°|\^ ?\{? ?\\circ(?: ?\})?|degrees?\b)")
_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "“”‘’−【】「」", "\"\"''-[][]", "\u200b\u200c\u200d\ufeff"
)

_VERB = (
    r"(?:is|was|are|(?:would|should|must|will|might|could|may) be|(?:seems|appears|has) to be)\b"
)
_NOUN = r"(?:answer|option|choice|letter|statement|response|one|match)"
# "The right answer is" in other languages that put spaces between words.
_ANSWER = (
    r"(?:antwort|lösung|antwoord|réponse|respuesta|resposta|risposta|ответ|відповідь|odpowiedź"
    r"|odpověď|svar(?:et)?|cevap|yanıt|jawaban(?:nya)?|đáp\ án|الإجابة|الجواب|उत्तर|คำตอบ"
    r"|(?:opción|opção|opzione|alternativa)(?=\ corre)|(?<=richtige\ )option)"
)
_RIGHT = r"(?:corre[ct]t?[ae]|finale?|giusta|esatta|certa|yang\ benar|đúng|الصحيحة?)"
_IS = r"(?:ist|lautet|is|est|es|sería|é|è|это|[-–—]|to|je|är|er|adalah|là|هي|هو|है)"
_MARKER = re.compile(
    rf"""
    (?<![a-z])(?:
        (?:final[ _])?answer(?:\ (?:choice|option|letter|number))?["'\]]?\ ?[:=]
      | answer(?:\ (?:choice|option|letter|number))?
        (?:\ (?:to|for|here|from|among|based)\b[^\n.:]{{0,160}}?)?,?\ (?:therefore,?\ )?{_VERB}
      | ^(?:\#{{1,6}}\ )?(?:final\ )?answer(?:$|\ -|(?=\ \(?\w\)?\.?$))
      | (?:correct|right|best|closest|nearest|final|my|likely|appropriate|accurate)\ {_NOUN}
        (?:\ ?:|(?:\ (?:to|for|here|from|among|based)\b[^\n.:]{{0,80}}?)?\ {_VERB})
      | (?:i|we)(?:'d|'ll|\ would|\ will)?\ (?:choose|pick|select|go\ with)\b
      | "(?:choice|option)"\ ?:
    )
    | (?<!\w){_ANSWER}(?:\ {_RIGHT})?
      (?:\ ?:|(?=\ \(?(?-i:[A-Z])\)?(?:\.?$|\ है))
        |\ {_IS}(?:\ (?:la|a)(?=\ \(?(?-i:[A-Z])\b))?(?!\w))
    | (?:答案|正[确確]的?[选選][项項]|选项编号)(?:\]?\ ?:|(?:[应應][该該]?|就)?[是为為选選])
    | (?:故|[应應][该該]?|所以|因此|我|^)[选選][择擇]?(?![项項择擇])
    | (?:正解|答え|解答|回答)(?:は、?|\ ?:) | (?:정답|답)(?:은|\ ?:)
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_WRONG_KIND = re.compile(
    r"(?:wrong|incorrect|not the|n't the|[错錯][误誤]的?|不|falsche|mauvaise|foute|не\w+ый|yanlış"
    r"|nicht die(?: \w+)?|pas la(?: \w+)?|no es la|não é a|non è la) ?$",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(r"[\s:]*")
SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|actually|hmm+|reconsider|re-?check|double-check|on second thoughts?|let me(?! know)"
    r"|correction|i mean|scratch that|oops|sorry"
    r"|closer (?:look|inspection)|looking again)\b|不对|等等",
    re.IGNORECASE,
)
SENTENCE_END = re.compile(r"[.!?](?=[\s\"']|$)|[。\n]")

NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3}){1,10}|\d{1,40}|(?=\.\d))(?:\.\d{1,40})?(?:[eE][-+]?\d{1,3})?"
_QUANTITY = re.compile(
    rf"(?P<top>{NUMBER})(?: ?/ ?(?P<bottom>{NUMBER}))?"
    rf"|(?P<sign>-?) ?\\[dt]?frac ?\{{ ?(?P<over>{NUMBER}) ?\}} ?\{{ ?(?P<under>{NUMBER}) ?\}}"
)


def plain(text: str, *, dollars: bool = False) -> str:
    """Strip `text` of Markdown and LaTeX styling, extra spaces and empty lines.

    With `dollars`, a $ that is money stays.
    """
    if dollars and "$" in text:
        kept = _DOLLAR.sub(lambda sign: sign[0].replace("\\$", "\0") if sign[1] else "\0", text)
        return plain(kept).replace("\0", "$")
    if not text.isascii():
        text = text.translate(_PLAIN_FORMS)
    if "\\" in text:
        text = _STYLED.sub(r"\1", _BOXED.sub(r"\nAnswer: \1\n", text))
    text = _POWER.sub("^", text) if "**" in text else text
    lines = (" ".join(line.split()) for line in _MARKUP.sub("", text).splitlines())
    return _DEGREES.sub("°", "\n".join(line for line in lines if line))


def answer_spans(text: str) -> list[tuple[int, int]]:
    """Find the stretch from each marker such as "Answer:" to the next marker, or to the end."""
    markers = [
        marker
        for marker in _MARKER.finditer(text)
        if not _WRONG_KIND.search(text, max(0, marker.start() - 20), marker.start())
    ]
    ends = [marker.start() for marker in markers[1:]] + [len(text)]
    return [
        (lead_in.end(), end)
        for marker, end in zip(markers, ends, strict=False)
        if (lead_in := _LEAD_IN.match(text, marker.end(), end))
    ]


def number(text: str) -> Fraction | None:
    """Read the value of `text` if all of it is a decimal number or a fraction."""
    if not (found := _QUANTITY.fullmatch(text)):
        return None
    top, bottom = found["top"] or found["over"], found["bottom"] or found["under"] or "1"
    try:
        value = Fraction(top.replace(",", "")) / Fraction(bottom.replace(",", ""))
    except (ValueError, ZeroDivisionError):
        return None
    return -value if found["sign"] else value
