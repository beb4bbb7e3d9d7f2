"""The #SBATCH lines of a script, read by sbatch's own rules."""

import math
import re
import shlex
from dataclasses import dataclass, field

from traineta.errors import TrainetaError

_SHORT = {"t": "time", "N": "nodes", "G": "gpus", "n": "ntasks", "c": "cpus-per-task"}
_SHORT |= {"p": "partition", "C": "constraint", "a": "array"}
_HARDWARE = ("partition", "constraint", "gres", "gpus-per-node", "gpus-per-task", "cpus-per-task")
_READ = {*_SHORT.values(), *_HARDWARE, "ntasks-per-node", "tasks-per-node"}


@dataclass(frozen=True)
class Request:
    """What a script asks Slurm for."""

    time_limit_s: int | None = None
    nodes: int = 1
    gpus_per_node: int | None = None
    hardware: tuple[str, ...] = ()  # the options that choose the machines
    array: str | None = None
    directives: tuple[str, ...] = field(default=(), repr=False)  # the lines themselves


def read_request(script: str) -> Request:
    options = _options(script)
    nodes = _count("nodes", re.split(r"[-,]", options.get("nodes", "1"))[0]) or 1
    return Request(
        time_limit_s=time_limit_s(options["time"]) if "time" in options else None,
        nodes=nodes,
        gpus_per_node=_gpus_per_node(options, nodes),
        hardware=tuple(f"{name}={options[name]}" for name in _HARDWARE if name in options),
        array=options.get("array"),
        directives=tuple(_directives(script).values()),
    )


def time_limit_s(text: str) -> int | None:
    """None for no limit. Slurm counts whole minutes, and rounds up."""
    if text.lower() in ("unlimited", "infinite", "-1"):
        return None
    found = re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}(?::\d{1,9}){0,2})", text)
    if not found:
        raise TrainetaError(
            "its --time is not in a form that Slurm takes; write it like 1-12:00:00"
        )
    parts = [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    seconds = int(found[1] or 0) * 86400 + sum(a * b for a, b in zip(parts, units, strict=False))
    return math.ceil(seconds / 60) * 60 or None


def time_option(seconds: float) -> str:
    """As --time takes it, rounded up to a minute."""
    days, minutes = divmod(math.ceil(seconds / 60), 24 * 60)
    return f"{f'{days}-' if days else ''}{minutes // 60:02}:{minutes % 60:02}:00"


def _directives(script: str) -> dict[int, str]:
    """By their line's number, up to the first command."""
    found = {}
    for number, line in enumerate(script.split("\n"), start=1):
        if line.startswith("#SBATCH"):
            found[number] = line
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return found


def _options(script: str) -> dict[str, str]:
    """Up to the second part of a heterogeneous job. The last one wins."""
    words: list[str] = []
    for number, line in _directives(script).items():
        try:
            words += shlex.split(line.removeprefix("#SBATCH"), comments=True)
        except ValueError as error:
            raise TrainetaError(f"line {number} has a quote that is not closed") from error
    options, rest = {}, iter(words)
    for word in rest:
        if word in ("hetjob", "packjob"):
            break
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
        else:
            name, value = _SHORT.get(word[1:2], "") if word.startswith("-") else "", word[2:]
        if name in _READ:
            options[name] = value or next(rest, "")
    return options


def _gpus_per_node(options: dict[str, str], nodes: int) -> int | None:
    entries = [entry.removeprefix("gres/") for entry in options.get("gres", "").split(",")]
    if gres := [entry for entry in entries if entry.split(":")[0] == "gpu"]:
        return _gpus(",".join(gres))
    if "gpus-per-node" in options:
        return _gpus(options["gpus-per-node"])
    if "gpus" in options:
        return math.ceil(_gpus(options["gpus"]) / nodes)
    if "gpus-per-task" in options:
        each = options.get("ntasks-per-node") or options.get("tasks-per-node")
        tasks = _count("ntasks", each or options.get("ntasks", "1")) / (1 if each else nodes)
        return _gpus(options["gpus-per-task"]) * math.ceil(tasks)
    return None


def _gpus(listed: str) -> int:
    """From such as "4", "a100:4" or "gpu:t4,gpu:v100:2"."""
    counts = (entry.split(":")[-1] for entry in listed.split(","))
    return sum(int(count) if count.isdecimal() else 1 for count in counts)


def _count(option: str, text: str) -> int:
    if not re.fullmatch(r"\d{1,9}k?", text):
        raise TrainetaError(f"its --{option} is not a whole number, so sbatch would refuse it")
    return int(text.removesuffix("k")) * (1024 if text.endswith("k") else 1)
