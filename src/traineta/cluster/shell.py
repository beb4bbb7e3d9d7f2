"""The commands that a shell script would run, as far as reading it can tell."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from traineta.cluster.expansion import UNKNOWN, Variables, parse, source, value, words
from traineta.errors import TrainetaError

MOST_STATEMENTS, MOST_TEXT = 50_000, 2**23
DEEPEST_RECURSION = 3  # both branches are walked, so a function that retries would never end
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")

_BRANCHES = ("if_statement", "case_statement", "elif_clause", "else_clause", "case_item")
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")


@dataclass(frozen=True)
class Command:
    """One command of a script, with its variables filled in."""

    words: tuple[str, ...]
    folder: str = "."  # where it runs, from where the script starts
    environment: tuple[tuple[str, str], ...] = ()  # what the script has exported to it


def read_commands(script: str, arguments: Sequence[str] = ()) -> list[Command]:
    """The commands of a script that is given these arguments, in their order."""
    shell = _Shell(arguments)
    try:
        shell.read(script)
    except RecursionError as error:
        raise TrainetaError("it nests too deeply to be read") from error
    return shell.commands


class _Shell:
    """Walks a script's syntax tree as a shell would, and collects commands in place of running."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.commands: list[Command] = []
        self._variables: Variables = {}
        self._set_arguments(arguments)
        self._exported: set[str] = set()
        self._functions: dict[str, Node] = {}
        self._calls: list[str] = []  # the functions that are being walked
        self._folder = "."
        self._statements = self._text = 0

    def read(self, script: str) -> None:
        self._walk(parse(script))

    def _walk(self, node: Node) -> None:
        self._statements += 1
        if self._statements > MOST_STATEMENTS or self._text > MOST_TEXT:
            raise TrainetaError(f"it expands to more than {MOST_STATEMENTS:,} statements, or 8 MB")
        if node.type == "command":
            self._command(node)
        elif node.type == "variable_assignment":
            self._assign(node)
        elif node.type == "function_definition":
            self._functions[source(node.named_children[0])] = node.named_children[-1]
        elif node.type in _BRANCHES or node.type in _LOOPS:
            self._branch(node, node.named_children)
        elif node.type == "list":
            self._walk(node.named_children[0])
            self._branch(node, node.named_children[1:])
        elif node.type == "heredoc_body" and self.commands and _is_shell(self.commands[-1].words):
            self.read(source(node))
        else:
            self._each(node.named_children)
            if source(node).startswith("export "):
                self._exported |= {source(it).partition("=")[0] for it in node.named_children}

    def _each(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._walk(node)

    def _branch(self, node: Node, parts: list[Node]) -> None:
        """Walks a branch or a loop. The variables that it changes are not known afterwards."""
        before = dict(self._variables)
        if counter := node.child_by_field_name("variable"):
            self._variables[source(counter)] = [UNKNOWN]
        changed: set[str] = set()
        for part in parts:
            if part.type in _BRANCHES[2:]:
                self._variables = dict(before)
            self._walk(part)
            changed |= {name for name, now in self._variables.items() if before.get(name) != now}
        self._variables = before | {name: [UNKNOWN] for name in changed}

    def _assign(self, node: Node) -> None:
        name, *given = node.named_children
        known = self._variables.get(source(name), []) if node.children[1].type == "+=" else []
        if given and given[0].type == "array":
            elements = known + self._words(given[0].named_children)
        else:
            elements = ["".join(known[:1] + [value(part, self._variables) for part in given])]
        self._text += sum(map(len, elements)) + len(elements)
        self._variables[source(name)] = elements

    def _words(self, nodes: Iterable[Node]) -> list[str]:
        found: list[str] = []
        for node in nodes:
            if node.type != "comment" and self._text <= MOST_TEXT:
                more = words(node, self._variables)
                self._text += sum(map(len, more))
                found += more
        return found

    def _command(self, node: Node) -> None:
        own = [part for part in node.named_children if part.type == "variable_assignment"]
        said = self._words(
            part for part in node.named_children if not part.type.endswith(("assignment", "direct"))
        )
        name, arguments = said[0] if said else ":", said[1:]
        if name == "cd":
            target = arguments[0] if arguments else "~"
            target = "." if "SLURM_SUBMIT_DIR" in source(node)[-19:] else target
            self._folder = target if target[0] == "~" else posixpath.join(self._folder, target)
        elif name == "read":
            self._variables |= {argument: [UNKNOWN] for argument in arguments}
        elif name == "eval":
            self.read(" ".join(arguments))
        elif name in self._functions:
            self._call(name, arguments)
        elif inner := inner_script(said):
            self.read(inner)
        elif name not in (":", "echo", "printf"):
            environment = {key: self._variables.get(key, [""])[0] for key in sorted(self._exported)}
            for part in own:
                key, *given = part.named_children
                environment[source(key)] = "".join(value(it, self._variables) for it in given)
            self.commands.append(Command(tuple(said), self._folder, tuple(environment.items())))

    def _call(self, name: str, arguments: list[str]) -> None:
        if self._calls.count(name) >= DEEPEST_RECURSION:
            return
        outer = self._variables["@"]
        self._set_arguments(arguments)
        self._calls.append(name)
        self._walk(self._functions[name])
        self._calls.pop()
        self._set_arguments(outer)

    def _set_arguments(self, arguments: Sequence[str]) -> None:
        named = {name: it for name, it in self._variables.items() if not name.isdecimal()}
        numbered = {str(number): [word] for number, word in enumerate(arguments, start=1)}
        self._variables = named | numbered | {"@": list(arguments)}


def inner_script(said: Sequence[str]) -> str | None:
    """The text in `bash -c TEXT`, behind any launcher."""
    for at in range(1, len(said) - 1):
        if re.fullmatch(r"-[a-z]*c", said[at]) and _is_shell(said[:at]):
            return said[at + 1]
    return None


def _is_shell(said: Sequence[str]) -> bool:
    names = [word for word in said if not word.startswith("-")]
    return bool(names) and posixpath.basename(names[-1]) in SHELLS
