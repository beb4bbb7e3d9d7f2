"""The words of a shell script, with its own variables filled in. Nothing is executed."""

import operator
import os
import posixpath
import re
from collections.abc import Callable, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from traineta.cluster.variables import bears_on_time

UNKNOWN = "\ue000"  # stands for text that only running the script would give
_BREAK = "\ue001"  # between two words
LONGEST_VALUE = 100_000
LONGEST_RANGE = 10_000

# tree-sitter-bash may crash on a letter beyond Latin-1 after a brace (its issue 337).
_AFTER_BRACE = re.compile(r"\{[0-9.]*(?=[^\x00-\xff])")  # the "{1.." of "{1..≤"
_PADDING = "\x7f"

# A parameter, such as "$1", "${RATES[$i]}" or "${EPOCHS:-90}".
_PARAMETER = re.compile(
    r"""
    \$ \{?
    (?P<name> \w+ | [@*] )
    (?: \[ (?P<index> [@*] | \d+ | \$\{?\w+\}? ) \] )?
    (?: (?P<fallback> :?[-=?] ) .* )?
    \}?
    """,
    re.DOTALL | re.VERBOSE,
)
# An array's length or its indices: "${#RATES[@]}" or "${!RATES[@]}".
_OF_AN_ARRAY = re.compile(r"\$\{(?P<sign>[#!])(?P<name>\w+)\[[@*]\]\}")
# The innermost braces of "{1..5}", "{0..10..2}" or "lr{3,4}".
_BRACES = re.compile(
    r"""
    \{ (?:
        (?P<first> -?\d{1,9} ) \.\. (?P<last> -?\d{1,9} ) (?: \.\. -? (?P<step> \d{1,9} ) )?
        | (?P<choices> [^{},]* (?: , [^{},]* )+ )
    ) \}
    """,
    re.VERBOSE,
)
# A backslash joins two lines, or else stands for the character after it. Within double quotes it
# does so only for a few characters.
_ESCAPE = re.compile(r"\\(?:\n|(.))")
_QUOTED_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: int(a / b),
    "%": lambda a, b: a - b * int(a / b),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}

Variables = dict[str, list[str]]  # a plain variable is an array of one


def parse(script: str) -> Node:
    """The syntax tree of a script."""
    padded = _AFTER_BRACE.sub(rf"\g<0>{_PADDING}", script).encode(errors="replace")
    return Parser(Language(tree_sitter_bash.language())).parse(padded).root_node


def words(node: Node, variables: Variables) -> list[str]:
    """The words that a node expands to, split as an unquoted argument is."""
    return [word for word in _expanded(node, variables, quoted=False).split(_BREAK) if word]


def without_braces(word: str) -> list[str]:
    """The words that Bash makes of "{1..3}" or "lr{3,4}". Too many are one unknown word."""
    done: list[str] = []
    waiting = [word]
    while waiting:
        word = waiting.pop()
        match = _BRACES.search(word)
        if match is None:
            done.append(word)
            continue
        choices = _choices_in(match)
        if len(done) + len(waiting) + len(choices) > LONGEST_RANGE:
            return [UNKNOWN]
        before = word[: match.start()]
        after = word[match.end() :]
        waiting += [f"{before}{choice}{after}" for choice in reversed(choices)]
    return done


def _choices_in(braces: re.Match[str]) -> Sequence[int] | Sequence[str]:
    if braces["choices"]:
        return braces["choices"].split(",")
    first = int(braces["first"])
    last = int(braces["last"])
    step = int(braces["step"] or 1) or 1
    return _inclusive(first, last, step if first <= last else -step)


def _inclusive(first: int, last: int, step: int) -> range:
    return range(first, last + (1 if step > 0 else -1), step)


def value(node: Node, variables: Variables) -> str:
    """The one text that a node expands to, as on the right of an assignment."""
    text = _expanded(node, variables, quoted=True).replace(_BREAK, " ")
    return text if len(text) <= LONGEST_VALUE else UNKNOWN


def text_of(node: Node) -> str:
    """A node's text, as the script has it."""
    return _decoded(node.text or b"")


def _decoded(text: bytes) -> str:
    return text.decode(errors="replace").replace(_PADDING, "")


def _expanded(node: Node, variables: Variables, quoted: bool) -> str:
    """The text that a node expands to, with a `_BREAK` wherever a word ends."""
    match node.type:
        case "word" | "number" | "variable_name" | "brace_expression":
            return _ESCAPE.sub(r"\1", text_of(node))
        case "raw_string":
            return text_of(node)[1:-1]
        case "string":
            return _joined(node, variables, quoted=True)[1:-1]
        case "concatenation" | "command_name":
            return _joined(node, variables, quoted)
        case "simple_expansion" | "expansion":
            elements = _parameter(node, variables)
            text = _BREAK.join(elements)
            return text if quoted else re.sub(r"\s+", _BREAK, text)
        case "arithmetic_expansion":
            result = calculate(node.named_children[0], variables) if node.named_children else None
            return UNKNOWN if result is None else str(result)
        case "command_substitution":
            text = _printed_by(node, variables)
            return text if quoted else re.sub(r"\s+", _BREAK, text)
    return UNKNOWN


def _printed_by(substitution: Node, variables: Variables) -> str:
    """What `$(...)` gives, for the few commands whose output follows from their words."""
    commands = substitution.named_children
    if len(commands) == 1 and commands[0].type == "list":
        commands = commands[0].named_children
    if any(command.type != "command" for command in commands):
        return UNKNOWN
    lines = [
        [word for part in command.named_children for word in words(part, variables)]
        for command in commands
    ]
    if any(UNKNOWN in word for line in lines for word in line):
        return UNKNOWN
    match lines:
        case [["seq", *bounds]]:
            return _sequence(bounds)
        case [["dirname", path]]:
            return posixpath.dirname(path) or "."
        case [["cd", path], ["pwd"]] | [["realpath", path]] | [["readlink", "-f", path]]:
            return path if path.startswith("/") else UNKNOWN
    return UNKNOWN


def _sequence(bounds: list[str]) -> str:
    """What `seq` prints for whole numbers: the last; the first and last; or a step between them."""
    try:
        numbers = [_integer(bound) for bound in bounds if bound != "-w"]
        first = numbers[0] if len(numbers) > 1 else 1
        step = numbers[1] if len(numbers) > 2 else 1
        sequence = _inclusive(first, numbers[-1], step)
    except (ValueError, LookupError, ArithmeticError):
        return UNKNOWN
    return " ".join(map(str, sequence)) if len(sequence) <= LONGEST_RANGE else UNKNOWN


def _joined(node: Node, variables: Variables, quoted: bool) -> str:
    """A node's children expanded, with the text between them that the parser leaves out."""
    text = node.text or b""
    parts = []
    done = 0
    for child in node.named_children:
        if child.type != "string_content":
            begins = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
            parts += [_unescaped(text[done:begins]), _expanded(child, variables, quoted)]
            done = child.end_byte - node.start_byte
            if sum(map(len, parts)) > LONGEST_VALUE:
                return f'"{UNKNOWN}"'
    return "".join([*parts, _unescaped(text[done:])])


def _unescaped(text: bytes) -> str:
    return _QUOTED_ESCAPE.sub(r"\1", _decoded(text))


def _parameter(node: Node, variables: Variables) -> list[str]:
    """The elements of `$name`, `${name[index]}` or `${name:-default}`."""
    text = text_of(node).strip()
    if of_array := _OF_AN_ARRAY.fullmatch(text):
        return _length_or_indices(of_array["sign"], variables.get(of_array["name"], [UNKNOWN]))
    match = _PARAMETER.fullmatch(text)
    if not match:
        return [UNKNOWN]
    name = match["name"].replace("*", "@")
    fallback = match["fallback"] or ""
    elements = _elements(name, match["index"] or "0", variables)
    # The caller's value overrides a default, as in `EPOCHS=900 sbatch job.sh`.
    if fallback and name not in variables and name in os.environ and bears_on_time(name):
        elements = [os.environ[name]]
    is_unset = elements is None or (fallback.startswith(":") and not any(elements))
    # Slurm sets its own variables, so their defaults do not apply.
    if is_unset and fallback.endswith(("-", "=")) and not name.startswith("SLURM_"):
        elements = ["".join(value(part, variables) for part in node.named_children[1:])]
        if fallback.endswith("="):
            variables[name] = elements
    return [UNKNOWN] if elements is None else elements


def _length_or_indices(sign: str, elements: list[str]) -> list[str]:
    if UNKNOWN in elements:  # which may stand for any number of them
        return [UNKNOWN]
    if sign == "#":
        return [str(len(elements))]
    return [str(index) for index in range(len(elements))]


def _elements(name: str, index: str, variables: Variables) -> list[str] | None:
    """The elements of a variable that an index selects. None if the variable is not set."""
    elements = variables.get(name)
    if index.startswith("$"):
        index = "".join(variables.get(index.strip("${}"), [UNKNOWN]))
    if elements is None or name == "@" or index in ("@", "*"):
        return elements
    if not index.isdecimal():
        return [UNKNOWN]
    return elements[int(index) :][:1]


def calculate(node: Node, variables: Variables) -> int | None:
    """The value of an expression within `((...))`, if it can be known. `i++` changes `i`."""
    try:
        return _arithmetic(node, variables)
    except (ValueError, LookupError, ArithmeticError):
        return None


def _arithmetic(node: Node, variables: Variables) -> int:
    """The value of an expression. It raises where that cannot be known."""
    signs = [child.type for child in node.children if not child.is_named]
    if signs in (["++"], ["--"], ["="], ["+="], ["-="], ["*="]):
        return _update(node, signs[0], variables)
    if node.type == "binary_expression":
        left, sign, right = node.children
        operate = _OPERATORS[sign.type]
        return int(operate(_arithmetic(left, variables), _arithmetic(right, variables)))
    if node.type == "parenthesized_expression":
        return _arithmetic(node.named_children[0], variables)
    if text_of(node).isidentifier():
        return _integer(variables[text_of(node)][0])
    return _integer(value(node, variables))


def _update(node: Node, sign: str, variables: Variables) -> int:
    """Changes the variable of `i++`, `i += 2` or `i = 0`, and gives the expression's value."""
    target, *operands = node.named_children
    name = text_of(target)
    known = dict(variables)
    variables[name] = [UNKNOWN]  # should the rest fail
    result = _arithmetic(operands[0], known) if operands else 1
    if sign != "=":
        result = _OPERATORS[sign[0]](_arithmetic(target, known), result)
    variables[name] = [str(result)]
    return _arithmetic(target, known) if node.type == "postfix_expression" else result


def _integer(text: str) -> int:
    # The shell's own integers have 64 bits.
    if len(text) > 18:
        raise OverflowError
    return int(text)
