"""The value of a mathematical expression, in plain text or LaTeX.

The text is never run. Known tokens are put together again, parsed into a tree, and computed by
mpmath at a fixed precision. Its length and every intermediate result are bounded.
"""

import ast
import operator
import re
import unicodedata
from fractions import Fraction
from functools import cache
from typing import Any

MAX_CHARS = 200
_LARGEST = 10**300
_LARGEST_EXPONENT = 1000

_FUNCTIONS = ("sqrt", "sin", "cos", "tan", "exp", "log", "ln")
_TOKEN = re.compile(
    rf" *(?:(\d*\.?\d+)|({'|'.join(_FUNCTIONS)})|(π|[a-zα-ω](?![\da-z]{{2}}|\d))|([-+*/^()]))"
)
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_COMMANDS = {
    **{"pi": "π", "times": "×", "cdot": "×", "div": "/", "pm": "±", "infty": "∞", "approx": "≈"},
    **{"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "lt": "<", "gt": ">"},
    **{"mu": "µ", "Omega": "Ω", "theta": "θ", "alpha": "α", "beta": "β", "degree": "°"},
    **{"left": "", "right": "", "displaystyle": "", "quad": " ", "euro": "€", "pounds": "£"},
    **{name: name for name in _FUNCTIONS},
}
_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠", "⩽": "≤", "⩾": "≥", "{,}": ",", "⁄": "/", "÷": "/"}
_SIGNS |= {"\\%": "%", "\\!": "", "\\,": " ", "\\;": " ", "\\ ": " ", "\\{": "{", "\\}": "}"}
_SIGNS |= {"·": "×", "⋅": "×", "μ": "µ", "℃": "°C", "℉": "°F"}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_ARGUMENT = r" ?(?:\{((?:[^{}]|\{[^{}]{0,60}+\}){0,60}+)\}|(\w))"
_FRACTION = re.compile(rf"\\[dtc]?frac{_ARGUMENT}{_ARGUMENT}")
_VULGAR = re.compile("[¼-¾⅐-⅞]")


def without_latex(text: str) -> str:
    """Rewrite LaTeX, superscripts and signs such as ½ in one plain notation."""
    text = _SIGN.sub(lambda sign: _SIGNS[sign[0]], text)
    if "\\" in text:
        text = re.sub(r"\\sqrt\[(\d)\]\{([^{}]{1,60})\}", r"(\2)^(1/\1)", text)
        text = re.sub(r"\\([A-Za-z]+)", lambda name: _COMMANDS.get(name[1], name[0]), text)
        for _ in range(3):
            text = _FRACTION.sub(_quotient, text)
    if not text.isascii():
        text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda power: f"^{power[0].translate(_SUPERSCRIPTS)}", text)
        text = _VULGAR.sub(lambda part: f" {unicodedata.normalize('NFKC', part[0])}", text)
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text).replace("⁄", "/")
    text = re.sub(r"\^\{(-?\d{1,9})\}", r"^\1", text).replace("sqrt", "√")
    return re.sub(r"^- (?=\d+/\d+$)", "-", " ".join(text.split()))


def _quotient(found: re.Match[str]) -> str:
    top, bottom = (found[1] or found[2] or "").strip(), (found[3] or found[4] or "").strip()
    alone = not re.match(r" ?[\^(π√]|[a-z]", found.string[found.end() : found.end() + 2])
    if alone and top.isdecimal() and bottom.isdecimal():
        return f" {top}/{bottom}"  # after a whole number, that makes a mixed one
    return f"(({top})/({bottom}))"


def evaluate(text: str) -> tuple[Fraction, ...] | None:
    """Compute the value of a constant, or the values of a formula at three fixed points.

    None if `text` is no expression, has no real value, or is too large.
    """
    if len(text) > MAX_CHARS or (parsed := _parse(text)) is None:
        return None
    tree, has_variables = parsed
    try:
        values = [_value(tree, point) for point in range(3 if has_variables else 1)]
        # The last ten digits hold the rounding errors.
        return tuple(Fraction(_mp().nstr(_mp().chop(value, 1e-300), 40)) for value in values)
    except (ArithmeticError, ValueError, TypeError):
        return None


@cache
def _mp() -> Any:
    import mpmath

    context = mpmath.mp.clone()
    context.dps = 50
    return context


def _parse(text: str) -> tuple[ast.expr, bool] | None:
    text = re.sub(r"(?<![a-z])pi\b", "π", text.strip()).replace("√", "sqrt")
    text = text.translate(str.maketrans("{}×", "()*"))
    source: list[str] = []
    position, after_operand, has_variables, bare_calls = 0, False, False, 0
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            return None
        number, function, name, sign = token.groups()
        position = token.end()
        if after_operand and sign in (None, "("):
            if number and source[-1][0] == "'":
                return None
            source.append("*")
        if function:
            bare = not text[position:].lstrip().startswith("(")  # as in √2
            source.append(function + "(" * bare)
            bare_calls += bare
        elif sign:
            source.append("**" if sign == "^" else sign)
        else:
            source.append(repr(number or name) + ")" * bare_calls)
            bare_calls = 0
        has_variables |= name not in (None, "π", "e")
        after_operand = bool(number or name or sign == ")")
    joined = " ".join(source)
    try:
        return ast.parse(joined, mode="eval").body, has_variables
    except (SyntaxError, RecursionError, MemoryError):
        return None


def _value(node: ast.expr, point: int) -> Any:
    mp = _mp()
    match node:
        case ast.Constant("π"):
            value = +mp.pi
        case ast.Constant("e"):
            value = +mp.e
        case ast.Constant(str(name)) if name.isalpha():
            value = mp.frac(mp.sqrt(ord(name) * 7 + point + 0.5)) * 3 + 2 + 3 * point
        case ast.Constant(str(digits)):
            value = mp.mpf(digits)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            value = _value(operand, point) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, sign_of, right) if type(sign_of) in _OPERATORS:
            a, b = _value(left, point), _value(right, point)
            if isinstance(sign_of, ast.Pow) and abs(b) > _LARGEST_EXPONENT:
                raise OverflowError
            value = _OPERATORS[type(sign_of)](a, b)
        case ast.Call(ast.Name(function), [argument]) if function in _FUNCTIONS:
            if abs(inner := _value(argument, point)) > _LARGEST_EXPONENT and function == "exp":
                raise OverflowError
            value = getattr(mp, "log10" if function == "log" else function)(inner)
        case _:
            raise ValueError("not arithmetic")
    if value and not mp.mpf(1) / _LARGEST < abs(value) < _LARGEST:
        raise OverflowError
    return value
