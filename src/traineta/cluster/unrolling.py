"""The commands of a shell script, once for each time that they will run. Nothing is executed.

`shell.py` visits every branch once, to see all that a script may touch. Here loops are unrolled,
conditions are decided where they can be, and the scripts that it starts are read too.
"""

import contextlib
import glob
import itertools
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tree_sitter import Node

from traineta.cluster import verdicts
from traineta.cluster.expansion import UNKNOWN, calculate, text_of, value, without_braces
from traineta.cluster.launch import (
    ASSIGNMENT,
    SCRIPT_SUFFIXES,
    named_interpreter,
    read_start,
    script_text,
)
from traineta.cluster.shell import SHELLS, Command, Shell, inner_script, located
from traineta.cluster.verdicts import FAILS, HOLDS, OPEN, SUCCEEDS, Verdict
from traineta.errors import TrainetaError

LARGEST_SCRIPT = 2**20
DEEPEST_SCRIPT = 5
MOST_TURNS = 2000  # of one loop; a longer one counts as one of unknown length

REPEATERS = ("xargs", "parallel")  # which run their words any number of times
# They hand their words to something else, which the script does not wait for.
_QUEUERS = ("sbatch", "qsub", "bsub", "tmux", "screen")
# They run the words that follow their own.
WRAPPERS = ("env", "exec", "nohup", "time", "timeout", "nice", "stdbuf", "taskset", "srun")
_WITHOUT_BRACES = ("dash", "busybox")
_JUMPS = ("continue", "break", "return", "exit")
_GLOB = re.compile(r"[*?]")

Walk = Callable[[], object]


@dataclass(frozen=True)
class Place:
    """Where a command stands in the course of its script."""

    is_sure: bool = True  # to run
    repeats: bool = False  # in a loop of unknown length
    lane: int = 0  # each `&` opens one, whose commands run one after another
    wave: int = 0  # how many `wait`s are before it
    branches: tuple[tuple[int, bool], ...] = ()  # each undecided condition above it, and its side

    def excludes(self, other: "Place") -> bool:
        """Whether the two are on opposite sides of a condition."""
        return any((fork, not side) in other.branches for fork, side in self.branches)


def unrolled(launch: Sequence[str]) -> list[tuple[Command, Place]]:
    """The commands that these words will run through a shell; none if they start no shell.

    Of a script that is too long to unroll, the last commands read are taken to go on repeating.
    """
    shell = _Unrolling()
    try:
        shell.start(Command(tuple(launch)))
    except (TrainetaError, RecursionError):
        endless = Place(is_sure=False, repeats=True)
        return [(command, endless) for command in dict.fromkeys(shell.commands)]
    return list(zip(shell.commands, shell.places, strict=True))


def queuer_in(launch: Sequence[str]) -> str | None:
    """The program, such as sbatch, to which a script hands work that it does not wait for."""
    names = (command.words[0] for command, _ in unrolled(launch))
    return next((name for name in names if name in _QUEUERS), None)


class _Jump(Exception):
    """A `continue`, `break`, `return` or `exit`."""

    def __init__(self, kind: str) -> None:
        self.kind = kind


class _Unrolling(Shell):
    """Walks a script along the way that it will take."""

    def __init__(self) -> None:
        super().__init__(())
        self.places: list[Place] = []
        # Slurm's own are left unknown, so that a job reads the same before it has started.
        self._inherited = {
            name: text for name, text in os.environ.items() if not name.startswith("SLURM_")
        }
        self._place = Place()
        self._wave = 0
        self._numbers = itertools.count(1)  # for lanes and forks
        self._possible_jumps: set[str] = set()  # that may have passed over the present command
        self._has_braces = True
        self._depth = 0

    def start(self, command: Command) -> bool:
        """Walks the script that a command starts in a shell of its own, if it starts one."""
        words = _from_the_shell_on(command.words)
        if not words or self._depth >= DEEPEST_SCRIPT:
            return False
        name = words[0]
        text = inner_script(words)
        if text:
            arguments = words[words.index(text) + 1 :] or [name]
            self._walk_apart(command, name, text, arguments)
            return True
        is_by_shell = posixpath.basename(name) in SHELLS
        arguments = list(itertools.dropwhile(_is_option, words[1:])) if is_by_shell else words
        text = _script_at(arguments[0], command) if arguments else None
        if text is None:
            return False
        interpreter = [name] if is_by_shell else named_interpreter(text) or ["bash"]
        shells = [word for word in interpreter if posixpath.basename(word) in SHELLS]
        if shells:
            path = located(arguments[0], command) or Path()
            self._walk_apart(command, shells[0], text, [str(path.absolute()), *arguments[1:]])
        return bool(shells)

    def _walk_apart(self, command: Command, shell: str, text: str, arguments: list[str]) -> None:
        """Walks a script in a new shell, which has only exported variables. `$0` comes first."""
        outer = self._inherited, self._exported, self._functions, self._has_braces
        self._inherited = self._inherited | dict(command.environment) | _assigned_in(command.words)
        self._exported = set(self._inherited) & set(re.findall(r"(\w+)=", text))
        self._functions = {}
        self._has_braces = Path(shutil.which(shell) or shell).resolve().name not in _WITHOUT_BRACES
        self._depth += 1
        with self._subshell():
            self._variables = {name: [given] for name, given in self._inherited.items()}
            self._variables |= {"0": arguments[:1], "BASH_SOURCE": arguments[:1]}
            self._variables.pop("PWD", None)
            self._set_arguments(arguments[1:])
            self.read(text)
        self._depth -= 1
        self._inherited, self._exported, self._functions, self._has_braces = outer

    # Statements.

    def _walk(self, node: Node) -> None:
        self._verdict_on(node)

    def _verdict_on(self, node: Node) -> Verdict:
        """Walks a statement, and says whether it succeeds."""
        children = node.named_children
        match node.type:
            case "for_statement":
                self._walk_for(node)
            case "c_style_for_statement":
                self._walk_counting_for(node)
            case "while_statement":
                self._walk_while(node)
            case "if_statement":
                self._walk_if(node, [part for part in children if part.type.endswith("_clause")])
            case "case_statement":
                items = [part for part in children if part.type == "case_item"]
                self._walk_case(value(children[0], self._variables), items)
            case "list":
                return self._walk_list(node)
            case "negated_command":
                return self._verdict_on(children[0]).negated()
            case "test_command" | "compound_statement" if node.children[0].type == "((":
                return self._calculate(children)
            case "test_command" if children:
                return verdicts.of_test(children[0], self._variables, self._folder)
            case "subshell":
                with self._subshell():
                    self._walk_each(children)
            case _:
                super()._walk(node)
                return {"true": HOLDS, "false": FAILS}.get(text_of(node), SUCCEEDS)
        return SUCCEEDS

    def _walk_each(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.next_sibling and node.next_sibling.type == "&":
                with self._placed(lane=next(self._numbers)), self._subshell():
                    self._walk(node)
            else:
                self._walk(node)

    def _calculate(self, expressions: list[Node]) -> Verdict:
        verdict = OPEN
        for expression in expressions:
            verdict = verdicts.of_arithmetic(expression, self._variables)
        return verdict

    def _assign(self, node: Node) -> None:
        target = node.named_children[0]
        if target.type == "subscript":
            self._variables[text_of(target.named_children[0])] = [UNKNOWN]
        else:
            super()._assign(node)

    def _words(self, nodes: Iterable[Node]) -> list[str]:
        expanded = []
        for node in nodes:
            node_words = super()._words([node])
            is_bare = node.type in ("brace_expression", "concatenation")
            if is_bare and self._has_braces:
                node_words = [part for word in node_words for part in without_braces(word)]
            expanded += node_words
        return expanded

    def _follow(self, node: Node, command_words: list[str]) -> None:
        match command_words:
            case [kind, *_] if kind in _JUMPS:
                raise _Jump(kind)
            case ["wait"]:
                self._wave += 1
            case ["shift"]:
                self._set_arguments(self._variables["@"][1:])
            case ["shift", _] | ["set", "--", *_]:
                self._set_arguments([UNKNOWN])
            case ["let", *expressions]:
                self.read(f"(({', '.join(expressions)}))")
            case ["source" | ".", name, *_]:
                self._source(name)
            case [name, *_] if name in _QUEUERS:
                self._collect(Command((name,), self._folder))
            case _ if inner_script(command_words):
                environment = tuple(self._environment(node).items())
                self._collect(Command(tuple(command_words), self._folder, environment))
            case _:
                super()._follow(node, command_words)

    def _source(self, name: str) -> None:
        """Reads a script of the project's own. An environment's `activate` is passed over."""
        text = _script_at(name, Command((), self._folder))
        is_own = name.endswith(SCRIPT_SUFFIXES) and "profile" not in name
        if text and is_own and self._depth < DEEPEST_SCRIPT:
            self._depth += 1
            try:
                with self._catching("return"):
                    self.read(text)
            finally:
                self._depth -= 1

    def _walk_function(self, body: Node) -> None:
        with self._catching("return"):
            self._walk(body)

    def _collect(self, command: Command) -> None:
        is_repeated = posixpath.basename(command.words[0]) in REPEATERS
        with self._placed(repeats=self._place.repeats or is_repeated):
            if self.start(command):
                return
            place = self._place
        is_sure = place.is_sure and not (place.repeats or self._possible_jumps)
        self.commands.append(command)
        self.places.append(replace(place, is_sure=is_sure, wave=self._wave))

    # Conditions.

    def _walk_if(self, clause: Node, later_clauses: list[Node]) -> None:
        """Walks an `if`, an `elif` or an `else`, and those that follow it."""
        statements = [part for part in clause.named_children if not part.type.endswith("_clause")]
        then = next((part for part in clause.children if part.type == "then"), clause)
        conditions = [part for part in statements if part.start_byte < then.start_byte]
        verdict = HOLDS
        for condition in conditions:
            if condition.type != "comment":
                verdict = self._verdict_on_condition(condition)

        def otherwise() -> None:
            if later_clauses:
                self._walk_if(later_clauses[0], later_clauses[1:])

        self._fork(verdict, partial(self._walk_each, statements[len(conditions) :]), otherwise)

    def _verdict_on_condition(self, condition: Node) -> Verdict:
        """A program that is asked, such as `grep -q`, is not expected to succeed."""
        verdict = self._verdict_on(condition)
        is_a_test = text_of(condition).startswith(("[", "! ["))
        return verdict if verdict.is_certain or is_a_test else OPEN

    def _walk_case(self, subject: str, items: list[Node]) -> None:
        if not items:
            return
        patterns = items[0].children_by_field_name("value")
        verdict = FAILS
        for pattern in patterns:
            verdict = verdict.either(verdicts.of_pattern(subject, pattern, self._variables))
        body = partial(self._walk_each, items[0].named_children[len(patterns) :])
        self._fork(verdict, body, partial(self._walk_case, subject, items[1:]))

    def _walk_list(self, node: Node) -> Verdict:
        """Walks `a && b` or `a || b`."""
        first = self._verdict_on(node.named_children[0])
        is_and = any(child.type == "&&" for child in node.children)
        second = OPEN

        def walk_second() -> None:
            nonlocal second
            second = self._verdict_on(node.named_children[-1])

        if first == SUCCEEDS and is_and and not _jumps(node.named_children[-1]):
            walk_second()  # as after `cd src &&`, whose failure nobody plans for
        else:
            self._fork(first if is_and else first.negated(), walk_second, lambda: None)
        return first.both(second) if is_and else first.either(second)

    def _fork(self, verdict: Verdict, then: Walk, otherwise: Walk) -> None:
        """Walks the side that will run, or else both. What they assign is then not known."""
        if verdict.is_certain:
            walk = then if verdict.holds else otherwise
            walk()
            return
        fork = next(self._numbers)
        before = self._variables
        changed: set[str] = set()
        jumps: set[str] = set()
        for side, walk in ((True, then), (False, otherwise)):
            self._variables = dict(before)
            is_sure = self._place.is_sure and verdict.holds == side
            try:
                with self._placed(is_sure=is_sure, branches=(*self._place.branches, (fork, side))):
                    walk()
            except _Jump as jump:
                # An `exit` under a condition guards against what should not happen.
                if jump.kind != "exit" and verdict.holds in (side, None):
                    jumps.add(jump.kind)
            changed |= {name for name, now in self._variables.items() if before.get(name) != now}
        self._variables = before | {name: [UNKNOWN] for name in changed}
        self._possible_jumps |= jumps

    # Loops.

    def _walk_for(self, node: Node) -> None:
        counter, *_, body = node.named_children
        name = text_of(counter)
        listed = node.children_by_field_name("value")
        items = self._items(listed) if listed else self._variables["@"]
        if items is None or UNKNOWN in items or len(items) > MOST_TURNS:
            self._variables[name] = [UNKNOWN]
            self._walk_unknown_loop(body)
            return
        with self._catching("break"):
            for item in items:
                self._variables[name] = [item]
                self._walk_turn(body)

    def _items(self, nodes: list[Node]) -> list[str] | None:
        """The words of a `for`, with the files that its patterns match; None if not known."""
        items = []
        for node in nodes:
            is_quoted = node.type in ("string", "raw_string")
            for word in self._words([node]):
                if is_quoted:
                    items.append(word)
                    continue
                matches = self._matches(word) if _GLOB.search(word) else [word]
                if UNKNOWN in word or not matches:  # an earlier command may make the files
                    return None
                items += matches
        return items

    def _matches(self, pattern: str) -> list[str]:
        folder = located(".", Command((), self._folder))
        if folder is None:
            return []
        paths = glob.iglob(pattern, root_dir=folder)  # noqa: PTH207
        return sorted(itertools.islice(paths, MOST_TURNS + 1))

    def _walk_counting_for(self, node: Node) -> None:
        """Walks `for ((i = 0; i < 3; i++))`."""
        for initializer in node.children_by_field_name("initializer"):
            calculate(initializer, self._variables)
        conditions = node.children_by_field_name("condition")
        updates = node.children_by_field_name("update")
        body = node.named_children[-1]
        self._walk_while_it_holds(partial(self._calculate, conditions), body, updates)

    def _walk_while(self, node: Node) -> None:
        *conditions, body = [part for part in node.named_children if part.type != "comment"]

        def goes_on() -> Verdict:
            self._walk_each(conditions[:-1])
            verdict = self._verdict_on(conditions[-1])
            if text_of(conditions[-1]) in ("true", "false"):
                return OPEN
            return verdict.negated() if node.children[0].type == "until" else verdict

        self._walk_while_it_holds(goes_on, body, [])

    def _walk_while_it_holds(
        self, goes_on: Callable[[], Verdict], body: Node, updates: list[Node]
    ) -> None:
        with self._catching("break"):
            for _ in range(MOST_TURNS):
                verdict = goes_on()
                if verdict == FAILS:
                    return
                if verdict != HOLDS:
                    break
                self._walk_turn(body)
                self._calculate(updates)
            self._walk_unknown_loop(body)

    def _walk_turn(self, body: Node) -> None:
        with self._catching("continue"):
            self._walk(body)

    def _walk_unknown_loop(self, body: Node) -> None:
        """Walks the body once, for any number of turns."""
        with self._placed(repeats=True), self._catching("break"):
            self._fork(OPEN, partial(self._walk_turn, body), lambda: None)

    # Scopes.

    @contextlib.contextmanager
    def _placed(self, **changes: object) -> Iterator[None]:
        outer = self._place
        self._place = replace(outer, **changes)  # type: ignore[arg-type]
        try:
            yield
        finally:
            self._place = outer

    @contextlib.contextmanager
    def _catching(self, *kinds: str) -> Iterator[None]:
        """The scope that jumps of those kinds leave, whether they are sure or only possible."""
        outer = self._possible_jumps & set(kinds)
        try:
            yield
        except _Jump as jump:
            if jump.kind not in kinds:
                raise
        finally:
            self._possible_jumps = (self._possible_jumps - set(kinds)) | outer

    @contextlib.contextmanager
    def _subshell(self) -> Iterator[None]:
        variables = dict(self._variables)
        folder = self._folder
        with self._catching(*_JUMPS):
            yield
        self._variables = variables
        self._folder = folder


def _jumps(statement: Node) -> bool:
    """Whether a statement names a jump, as `{ echo done; continue; }` does."""
    return any(word in _JUMPS for word in re.findall(r"\w+", text_of(statement)))


def _is_option(word: str) -> bool:
    return word.startswith("-") or word == "pipefail"


def _assigned_in(words: Sequence[str]) -> dict[str, str]:
    """The variables that `env NAME=value` gives to its command."""
    if words[0] != "env":
        return {}
    assignments = itertools.takewhile(ASSIGNMENT.match, words[1:])
    return dict(assignment.split("=", 1) for assignment in assignments)


def _from_the_shell_on(words: Sequence[str]) -> list[str]:
    """The words from a shell or a script on, past any wrapper; none if they start neither."""
    is_wrapped = posixpath.basename(words[0]) in (*WRAPPERS, *REPEATERS)
    for at, word in enumerate(words if is_wrapped else words[:1]):
        name = posixpath.basename(word)
        is_a_path = "/" in word and at == 0 and not is_wrapped
        if name in SHELLS or name.endswith(SCRIPT_SUFFIXES) or is_a_path:
            return list(words[at:])
    return []


def _script_at(name: str, command: Command) -> str | None:
    """The text of the script that a command names, if it is a plain file of text."""
    path = located(name, command)
    try:
        if path is None or not path.is_file() or path.stat().st_size > LARGEST_SCRIPT:
            return None
        content = read_start(path, LARGEST_SCRIPT)
    except (OSError, ValueError):
        return None
    if b"\0" in content:
        return None
    return script_text(content)
