"""A program's source as a tree. It uses `_ast` alone, since `ast` is slow to load."""

from __future__ import annotations

import _ast
import sys
from os import stat

from ..clock import now

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    Node = Any

LARGEST_SOURCE = 2**19
LOOPS = (_ast.For, _ast.While)
FUNCTIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, _ast.ClassDef, _ast.Lambda)

_STARTED_AT = now()
_open = open  # a script may mock it
_trees: dict[str, Node] = {}


def tree_of(filename: str) -> Node:
    """The tree of a file or a notebook's cell, or None. Each is parsed once."""
    if filename not in _trees:
        _trees[filename] = None
        try:
            text = _without_escapes(_text_of(filename))
            _trees[filename] = compile(text, filename, "exec", _ast.PyCF_ONLY_AST, True)
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            return None
    return _trees[filename]


def _text_of(filename: str) -> bytes:
    """Raises OSError for a file that may have been edited since it was loaded."""
    cell = getattr(sys.modules.get("linecache"), "cache", {}).get(filename, ())
    if len(cell) > 2 and cell[1] is None:
        return "".join(cell[2]).encode()
    status = stat(filename)
    if status.st_mtime > _STARTED_AT or status.st_size > LARGEST_SOURCE:
        raise OSError(filename)
    with _open(filename, "rb") as file:
        return file.read(LARGEST_SOURCE)


def _without_escapes(text: bytes) -> bytes:
    """The text without what the parser would warn of again, such as the escape in a pattern."""
    first, *rest = text.replace(b"\\\\", b"__").split(b"\\")
    kept = ((b"\\" if piece[:1] in b"\r\n'\"" else b"_") + piece for piece in rest)
    return first + b"".join(kept)


def children(node: Node) -> Iterator[Node]:
    for name in node._fields:
        field = getattr(node, name, None)
        for child in field if type(field) is list else (field,):
            if isinstance(child, _ast.AST):
                yield child


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes and all within them, but for the insides of functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, SCOPES):
            yield from walk(children(node))


def statements_around(tree: Node, line: int) -> list[Node]:
    """The tree, and each statement that holds that line, the outermost first."""
    for child in children(tree):
        is_block = isinstance(child, (_ast.stmt, _ast.excepthandler))
        if is_block and child.lineno <= line <= child.end_lineno:
            return [tree, *statements_around(child, line)]
    return [tree]


def path_of(node: Node) -> str | None:
    """A name with its attributes and constant keys, as in "self.wait". None for all else."""
    if isinstance(node, _ast.Name):
        return node.id
    if isinstance(node, _ast.Attribute):
        return f"{path_of(node.value)}.{node.attr}"
    if isinstance(node, _ast.Subscript) and isinstance(node.slice, _ast.Constant):
        return f"{path_of(node.value)}.{node.slice.value!r}"
    return None


def called(node: Node) -> str | None:
    """The last name of what a call calls. None for any other node."""
    if not isinstance(node, _ast.Call):
        return None
    return getattr(node.func, "id", None) or getattr(node.func, "attr", "")


def words_in(nodes: Iterable[Node]) -> set[str]:
    """The words of all names, attributes and keys, in lower case."""
    words = set()
    for node in walk(nodes):
        name = getattr(node, "id", None) or getattr(node, "attr", None)
        if isinstance(node, _ast.Subscript):
            name = getattr(node.slice, "value", None)
        if called(node) == "get" and node.args:
            name = getattr(node.args[0], "value", None)
        if isinstance(name, str):
            words.update(words_of(name))
    return words


def words_of(name: str) -> list[str]:
    """The words of a name in snake_case or camelCase."""
    pairs = zip(f"_{name}", name)
    spaced = (
        "_" + letter if last.islower() and letter.isupper() else letter for last, letter in pairs
    )
    return "".join(spaced).lower().split("_")
