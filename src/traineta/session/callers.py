"""Whether the code that starts a run may start another, by the source of its callers."""

import ast
import builtins
import inspect
import linecache
import os
import sysconfig
import traceback
from multiprocessing import parent_process
from pathlib import Path

_LIBRARIES = (
    str(Path(__file__).parents[1]) + os.sep,
    sysconfig.get_path("stdlib"),
    "<frozen ",
)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def may_be_called_again() -> bool:
    """Whether a caller is in a loop, or makes the same call further down. In doubt it may.

    The loops of a library count only where it has called the user's code, as a sweep does.
    """
    if parent_process():
        return True
    has_met_user = False
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        path = frame.f_code.co_filename
        is_users = not (path.startswith(_LIBRARIES) or "-packages" in path)
        has_met_user |= is_users
        if not has_met_user:
            continue
        tree = _parsed(path)
        if tree is None:
            if is_users:
                return True
        elif _is_in_a_loop(tree, line) or (is_users and _is_called_again(tree, line)):
            return True
    return False


def _parsed(path: str) -> ast.Module | None:
    """A file's syntax tree; None if its source cannot be had."""
    source = "".join(linecache.getlines(path))
    try:
        return ast.parse(source) if source else None
    except (SyntaxError, ValueError, RecursionError):
        return None


def _spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _is_in_a_loop(tree: ast.Module, line: int) -> bool:
    return any(
        isinstance(node, _LOOPS + _COMPREHENSIONS) and _spans(node, line) for node in ast.walk(tree)
    )


def _is_called_again(tree: ast.Module, line: int) -> bool:
    """Whether the call at that line has a namesake below it, as `fit(a)` has in `fit(b)`."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    present = {_name_of(call) for call in calls if _spans(call, line)} - set(dir(builtins))
    return any(call.lineno > line and _name_of(call) in present for call in calls)


def _name_of(call: ast.Call) -> str:
    """The last name of what is called: the "fit" of `model.fit()`."""
    return ast.unparse(call.func).rpartition(".")[2]
