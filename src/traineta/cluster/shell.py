"""The commands that a shell script would run, as far as reading it can tell."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from traineta.cluster.expansion import UNKNOWN, Variables, parse, text_of, value, words
from traineta.errors import TrainetaError

MOST_STATEMENTS = 50_000
MOST_TEXT = 2**23
DEEPEST_RECURSION = 3  # both branches are walked, so a function that retries would never end
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")

_ALTERNATIVES = ("elif_clause", "else_clause", "case_item")
_BRANCHES = ("if_statement", "case_statement", *_ALTERNATIVES)
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")


@dataclass(frozen=True)
class Command:
    """One command of a script, with its variables filled in."""

    words: tuple[str, ...]
    folder: str = "."  # where it runs, from where the script starts
    environment: tuple[tuple[str, str], ...] = ()  # what the script has exported to it


def read_commands(script: str, arguments: Sequence[str] = ()) -> list[Command]:
    """The commands of a script that is given these arguments, in their order."""
    shell = Shell(arguments)
    try:
        shell.read(script)
    except RecursionError as error:
        raise TrainetaError("it nests too deeply to be read") from error
    return shell.commands


class Shell:
    """Walks a script's syntax tree as a shell would, and collects commands in place of running."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.commands: list[Command] = []
        self._variables: Variables = {}
        self._set_arguments(arguments)
        self._exported: set[str] = set()
        self._functions: dict[str, Node] = {}
        self._calls: list[str] = []  # the functions that are being walked
        self._folder = "."
        self._statements = 0
        self._characters = 0

    def read(self, script: str) -> None:
        self._walk(parse(script))

    def _count_statement(self) -> None:
        self._statements += 1
        if self._statements > MOST_STATEMENTS or self._characters > MOST_TEXT:
            raise TrainetaError(f"it expands to more than {MOST_STATEMENTS:,} statements, or 8 MB")

    def _walk(self, node: Node) -> None:
        self._count_statement()
        if node.type == "command":
            self._walk_command(node)
        elif node.type == "variable_assignment":
            self._assign(node)
        elif node.type == "function_definition":
            self._functions[text_of(node.named_children[0])] = node.named_children[-1]
        elif node.type in _BRANCHES or node.type in _LOOPS:
            self._walk_branch(node, node.named_children)
        elif node.type == "list":
            self._walk(node.named_children[0])
            self._walk_branch(node, node.named_children[1:])
        elif node.type == "heredoc_body" and self.commands and _is_shell(self.commands[-1].words):
            self.read(text_of(node))
        else:
            self._walk_each(node.named_children)
            if text_of(node).startswith("export "):
                self._exported |= {
                    text_of(child).partition("=")[0] for child in node.named_children
                }

    def _walk_each(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._walk(node)

    def _walk_branch(self, node: Node, parts: list[Node]) -> None:
        """Walks a branch or a loop. The variables that it changes are not known afterwards."""
        before = dict(self._variables)
        counter = node.child_by_field_name("variable")
        if counter:
            self._variables[text_of(counter)] = [UNKNOWN]
        changed: set[str] = set()
        for part in parts:
            if part.type in _ALTERNATIVES:
                self._variables = dict(before)
            self._walk(part)
            changed |= {name for name, now in self._variables.items() if before.get(name) != now}
        self._variables = before | {name: [UNKNOWN] for name in changed}

    def _assign(self, node: Node) -> None:
        name, *given = node.named_children
        is_appended = node.children[1].type == "+="
        known = self._variables.get(text_of(name), []) if is_appended else []
        if given and given[0].type == "array":
            elements = known + self._words(given[0].named_children)
        else:
            elements = ["".join(known[:1] + [value(part, self._variables) for part in given])]
        self._characters += sum(map(len, elements)) + len(elements)
        self._variables[text_of(name)] = elements

    def _words(self, nodes: Iterable[Node]) -> list[str]:
        expanded: list[str] = []
        for node in nodes:
            if node.type != "comment" and self._characters <= MOST_TEXT:
                node_words = words(node, self._variables)
                self._characters += sum(map(len, node_words))
                expanded += node_words
        return expanded

    def _walk_command(self, node: Node) -> None:
        self._follow(node, self._words_of_command(node))

    def _words_of_command(self, node: Node) -> list[str]:
        return self._words(
            part for part in node.named_children if not part.type.endswith(("assignment", "direct"))
        )

    def _follow(self, node: Node, command_words: list[str]) -> None:
        """Follows a command that changes what the script does next, and collects any other."""
        name, *arguments = command_words or [":"]
        if name == "cd":
            self._change_folder(node, arguments)
        elif name == "read":
            self._variables |= {argument: [UNKNOWN] for argument in arguments}
        elif name == "eval":
            self.read(" ".join(arguments))
        elif name in self._functions:
            self._call(name, arguments)
        elif inner := inner_script(command_words):
            self.read(inner)
        elif name not in (":", "echo", "printf"):
            environment = tuple(self._environment(node).items())
            self._collect(Command(tuple(command_words), self._folder, environment))

    def _collect(self, command: Command) -> None:
        self.commands.append(command)

    def _change_folder(self, command: Node, arguments: list[str]) -> None:
        target = arguments[0] if arguments else "~"
        # A job starts in the folder that it was submitted from.
        if "SLURM_SUBMIT_DIR" in text_of(command)[-len('SLURM_SUBMIT_DIR}"/') :]:
            target = "."
        if target.startswith("~"):
            self._folder = target
        else:
            self._folder = posixpath.join(self._folder, target)

    def _environment(self, command: Node) -> dict[str, str]:
        """The exported variables, with those that stand before the command's own words."""
        environment = {name: self._variables.get(name, [""])[0] for name in sorted(self._exported)}
        for child in command.named_children:
            if child.type == "variable_assignment":
                name, *parts = child.named_children
                environment[text_of(name)] = "".join(value(part, self._variables) for part in parts)
        return environment

    def _call(self, name: str, arguments: list[str]) -> None:
        if self._calls.count(name) >= DEEPEST_RECURSION:
            return
        outer = self._variables["@"]
        self._set_arguments(arguments)
        self._calls.append(name)
        self._walk_function(self._functions[name])
        self._calls.pop()
        self._set_arguments(outer)

    def _walk_function(self, body: Node) -> None:
        self._walk(body)

    def _set_arguments(self, arguments: Sequence[str]) -> None:
        named = {
            name: elements
            for name, elements in self._variables.items()
            if name == "0" or not name.isdecimal()
        }
        numbered = {str(number): [word] for number, word in enumerate(arguments, start=1)}
        self._variables = named | numbered | {"@": list(arguments)}


def located(written: str, command: Command) -> Path | None:
    """The path that the command means by `written`, if the folder that it runs in is known."""
    try:
        path = Path(command.folder).expanduser() / Path(written).expanduser()
    except RuntimeError:  # the home of a user who is not known here
        return None
    return None if UNKNOWN in str(path) else path


def inner_script(command_words: Sequence[str]) -> str | None:
    """The text in `bash -c TEXT`, behind any launcher."""
    for at in range(1, len(command_words) - 1):
        if re.fullmatch(r"-[a-z]*c", command_words[at]) and _is_shell(command_words[:at]):
            return command_words[at + 1]
    return None


def _is_shell(command_words: Sequence[str]) -> bool:
    """Whether the last of the words, but for options, names a shell."""
    names = [word for word in command_words if not word.startswith("-")]
    return bool(names) and posixpath.basename(names[-1]) in SHELLS
