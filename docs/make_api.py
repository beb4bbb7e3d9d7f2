"""Writes docs/api.md from the docstrings. It reads the source, and so needs no framework."""

import ast
import re
import textwrap
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
PACKAGE = Path(__file__).parents[1] / "src" / "traineta"
MODULES = {
    "Tracker": "tracker",
    "Patience": "portable/patience",
    "Forecast": "forecast/forecast",
    "Distribution": "distribution",
    "Job": "job",
    "Part": "job",
    "attach": "attaching",
    "TrainetaError": "errors",
}
NEVER_CALLED = {"Forecast", "Distribution", "Part", "TrainetaError"}  # by users
HEAD = """\
<!-- Made from the docstrings by `python docs/make_api.py`. Do not edit. -->
# API reference
"""
CALLBACKS = """\
## Callbacks

Each module of `traineta.integrations` has a class `ETA`, whose `forecast()` returns the latest
`Forecast`. Its `**keywords` are these of [Tracker](#tracker): {}.
"""


def definition(module, name):
    tree = ast.parse((PACKAGE / f"{module}.py").read_bytes())
    return next(it for it in tree.body if getattr(it, "name", None) == name)


def fields(node):
    return [it for it in node.body if isinstance(it, ast.AnnAssign)]


def methods(node):
    return [it for it in node.body if isinstance(it, ast.FunctionDef)]


def parameters(node):
    """Those of a function, a class or a dataclass, with their defaults and without types."""
    if isinstance(node, ast.ClassDef):
        if constructors := [it for it in methods(node) if it.name == "__init__"]:
            return parameters(constructors[0])
        named = ([it.target, it.value] if it.value else [it.target] for it in fields(node))
        return ", ".join("=".join(map(ast.unparse, it)) for it in named)
    for it in ast.walk(node.args):
        if isinstance(it, ast.arg):
            it.annotation = None
    return re.sub(r"^self(, )?", "", ast.unparse(node.args))


def signature(node):
    return f"{node.name}({parameters(node)})".replace("'", '"')


def description(node):
    """The docstring as Markdown, with its `Args` or `Attributes` as a table."""

    def table(section):
        entries = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section[2], re.M)
        rows = [f"| `{name}` | {' '.join(text.split())} |" for name, text in entries]
        kind = "argument" if section[1] == "Args" else "attribute"
        return "\n".join([f"| {kind} | meaning |", "|---|---|", *rows])

    return re.sub(r"(Args|Attributes):((?:\n    .*)+)", table, ast.get_docstring(node)) + "\n"


def member(node):
    is_property = any(ast.unparse(it) == "property" for it in node.decorator_list)
    return f"**`{node.name if is_property else signature(node)}`**: {description(node)}"


def blocks():
    yield HEAD
    for name, module in MODULES.items():
        node = definition(module, name)
        yield f"## {name}\n"
        if name not in NEVER_CALLED:
            lines = textwrap.wrap(signature(node), 92, subsequent_indent=" " * 4)
            yield "".join(f"    {line}\n" for line in lines)
        yield description(node)
        if isinstance(node, ast.ClassDef):
            yield from (member(it) for it in methods(node) if not it.name.startswith("_"))
    keywords = fields(definition("session/options", "Keywords"))
    yield CALLBACKS.format(", ".join(f"`{it.target.id}`" for it in keywords))
    for path in sorted(PACKAGE.glob("integrations/[!_]*.py")):
        node = definition(f"integrations/{path.stem}", "ETA")
        text = description(node).partition("The `keywords`")[0].rstrip()  # said once, above
        yield f"### {path.stem}\n\n`{signature(node)}`: {text}\n"


def page():
    return "\n".join(blocks())


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
