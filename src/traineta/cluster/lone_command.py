"""Whether a job script starts one program once, by its text alone.

This is asked within a training's own process, where the shell's native parser must not run.
"""

import re

_COMMENT = re.compile(r"(^|\s)#.*")
_SEPARATOR = re.compile(r"[\n;|&]")
# The start of "for seed in 1 2 3", "xargs python" or "train() {".
_REPEATS = re.compile(
    r"""
    ^ [\s({]* ((then|else|do) \s+)? (for|while|until|select|function) \b
    | \b (xargs|parallel) \s
    | ^ \s* [\w-]+ \s* \(\)
    """,
    re.VERBOSE,
)
# Part of "python train.py", "bash next.sh", "python -m train" or "traineta run -- ./train".
_STARTS_A_PROGRAM = re.compile(r"\.(py|sh)\b|\s-m\s|\btraineta\s+run\b")
_SETS_UP = re.compile(r"\s*(source|\.|echo|cp|export)\s")


def has_a_lone_command(script: str) -> bool:
    """Whether the script has no loop or function, and just one command that starts a program."""
    text = _COMMENT.sub("", script).replace("\\\n", " ")
    commands = [command for command in _SEPARATOR.split(text) if not _SETS_UP.match(command)]
    if any(map(_REPEATS.search, commands)):
        return False
    programs = [command for command in commands if _STARTS_A_PROGRAM.search(command)]
    if len(programs) != 1:
        return False
    # The commands of another script are seen only if traineta runs it.
    return ".sh" not in programs[0] or "traineta" in programs[0]
