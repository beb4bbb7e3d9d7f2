"""The words of a shell script, with its own variables filled in. Nothing is executed."""

import operator
import re
from collections.abc import Callable

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

UNKNOWN = "\ue000"  # stands for text that only running the script would give
_BREAK = "\ue001"  # between two words
LONGEST_VALUE = 100_000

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
# A backslash joins two lines, or else stands for the character after it. Within double quotes it
# does so only for a few characters.
_ESCAPE = re.compile(r"\\(?:\n|(.))")
_QUOTED_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: int(a / b),
}

Variables = dict[str, list[str]]  # a plain variable is an array of one


def parse(script: str) -> Node:
    """The syntax tree of a script."""
    padded = _AFTER_BRACE.sub(rf"\g<0>{_PADDING}", script).encode(errors="replace")
    return Parser(Language(tree_sitter_bash.language())).parse(padded).root_node


def words(node: Node, variables: Variables) -> list[str]:
    """The words that a node expands to, split as an unquoted argument is."""
    return [word for word in _expanded(node, variables, quoted=False).split(_BREAK) if word]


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
        case "word" | "number" | "variable_name":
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
            try:
                return str(_arithmetic(node.named_children[0], variables))
            except (ValueError, LookupError, ArithmeticError):
                return UNKNOWN
    return UNKNOWN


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
    match = _PARAMETER.fullmatch(text_of(node).strip())
    if not match:
        return [UNKNOWN]
    name = match["name"].replace("*", "@")
    fallback = match["fallback"] or ""
    elements = _elements(name, match["index"] or "0", variables)
    is_unset = elements is None or (fallback.startswith(":") and not any(elements))
    # Slurm sets its own variables, so their defaults do not apply.
    if is_unset and fallback.endswith(("-", "=")) and not name.startswith("SLURM_"):
        elements = ["".join(value(part, variables) for part in node.named_children[1:])]
        if fallback.endswith("="):
            variables[name] = elements
    return [UNKNOWN] if elements is None else elements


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


def _arithmetic(node: Node, variables: Variables) -> int:
    """The value of an expression within `$((...))`. It raises where that cannot be known."""
    if node.type == "binary_expression":
        left, sign, right = node.children
        return _OPERATORS[sign.type](_arithmetic(left, variables), _arithmetic(right, variables))
    if node.type == "parenthesized_expression":
        return _arithmetic(node.named_children[0], variables)
    if node.type == "variable_name":
        return _integer(variables[text_of(node)][0])
    return _integer(value(node, variables))


def _integer(text: str) -> int:
    # The shell's own integers have 64 bits.
    if len(text) > 18:
        raise OverflowError
    return int(text)
