"""A hash of a user's code, which changes when the code is edited, but not with its comments."""

import ast
import inspect
import linecache
import sysconfig
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType

from cusp_agents.support.seeds import fingerprint

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
_FRAMEWORKS = ("langchain", "langgraph")


def _functions(target: object) -> Iterator[CodeType]:
    """The code behind a function, a runnable, a compiled graph, or an object's methods."""
    target = inspect.unwrap(target) if inspect.isfunction(target) else target
    if inspect.isfunction(target):
        ours = (target.__module__ or "").startswith(_FRAMEWORKS)
        if not ours and not target.__code__.co_filename.startswith(_LIBRARIES):
            yield target.__code__
        return
    if inspect.ismethod(target):
        parts: list[object] = [target.__func__, target.__self__]
    elif isinstance(target, partial):
        parts = [target.func, *filter(inspect.isfunction, target.args)]
    elif type(target).__module__.startswith(_FRAMEWORKS):
        held = vars(target) if hasattr(target, "__dict__") else {}
        parts = [held[key] for key in ("func", "afunc", "bound", "first", "last") if key in held]
        parts += [*held.get("nodes", {}).values(), *held.get("middle", ())]
    else:
        members = (each for kind in type(target).__mro__ for each in vars(kind).values())
        parts = [*filter(inspect.isfunction, members)]
    for part in parts:
        yield from _functions(part)


def _names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _start(node: ast.AST) -> int:
    return min(getattr(each, "lineno", 0) for each in [node, *getattr(node, "decorator_list", ())])


@lru_cache(maxsize=64)
def _reached(source: str, line: int) -> frozenset[str]:
    """The function that starts on `line`, and what it uses of its file, in a normal form."""
    module = ast.parse(source)
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    found: list[ast.AST] = [
        n for n in ast.walk(module) if isinstance(n, kinds) and _start(n) == line
    ]
    for node in found:  # which grows
        arguments = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
        used = _names(node, ast.Load) - _names(node, ast.Store) - arguments
        for statement in (each for each in module.body if each not in found):
            if isinstance(statement, _DEFINITIONS):
                defines = {statement.name}
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                defines = _names(statement, ast.Store)
            else:
                continue
            if defines & used:
                found.append(statement)
    return frozenset(map(ast.unparse, found))


def compiled_digest(code: CodeType) -> str:
    """Hash the code that really runs, whatever its file holds by now."""
    constants = (
        compiled_digest(c)
        if isinstance(c, CodeType)
        else sorted(map(repr, c))
        if isinstance(c, frozenset)
        else repr(c)
        for c in code.co_consts
    )
    return fingerprint(code.co_code.hex(), code.co_names, [*constants])


def _texts(code: CodeType) -> frozenset[str]:
    linecache.checkcache(code.co_filename)
    try:
        found = _reached("".join(linecache.getlines(code.co_filename)), code.co_firstlineno)
    except SyntaxError:  # a notebook's cell may be more than Python
        found = frozenset()
    return found or frozenset([compiled_digest(code)])


def source_digest(target: object) -> str | None:
    """Hash the user's own code in `target`. Return None if it has none."""
    texts = {text for code in _functions(target) for text in _texts(code)}
    return fingerprint(sorted(texts))[:12] if texts else None
