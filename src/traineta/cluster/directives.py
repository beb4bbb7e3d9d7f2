"""The #SBATCH lines of a script, read by sbatch's own rules."""

import math
import os
import re
import shlex
from dataclasses import dataclass, field

from traineta.errors import TrainetaError

SIGNAL_EARLY_S = 60  # Slurm may send a --signal this much earlier than it was asked to
_USUAL_SIGNAL_TIME_S = 60

# A --signal, such as "B:USR1@600".
_SIGNAL = re.compile(
    r"""
    (?: [BRbr]{1,2} : )?            # for the batch shell, or for a reservation's end
    \w+                             # the signal's name or number
    (?: @ (?P<seconds>\d{1,5}) )?   # how long before the limit
    """,
    re.VERBOSE,
)
# A --time, such as "90", "12:00:00" or "1-12".
_TIME = re.compile(
    r"""
    (?: (?P<days>\d{1,9}) - )?
    (?P<clock> \d{1,9} (?: :\d{1,9} ){0,2} )
    """,
    re.VERBOSE,
)

_SHORT = {
    "t": "time",
    "N": "nodes",
    "G": "gpus",
    "n": "ntasks",
    "c": "cpus-per-task",
    "p": "partition",
    "C": "constraint",
    "a": "array",
    "q": "qos",
    "M": "clusters",
}
_HARDWARE = (
    "partition",
    "constraint",
    "gres",
    "gpus-per-node",
    "gpus-per-task",
    "cpus-per-task",
    "clusters",
)
_READ = {
    *_SHORT.values(),
    *_HARDWARE,
    "ntasks-per-node",
    "tasks-per-node",
    "time-min",
    "signal",
    "export",
    "export-file",
}
# Each of these variables overrides the script, and a later one an earlier.
_VARIABLES = {
    "SBATCH_ARRAY_INX": "array",
    "SBATCH_CLUSTERS": "clusters",
    "SLURM_CLUSTERS": "clusters",
    "SBATCH_PARTITION": "partition",
    "SBATCH_QOS": "qos",
    "SBATCH_SIGNAL": "signal",
    "SBATCH_TIMELIMIT": "time",
}


@dataclass(frozen=True)
class Request:
    """What a script asks Slurm for. The resources of a heterogeneous job are its first part's."""

    time_limit_s: int | None = None
    nodes: int = 1
    gpus_per_node: int | None = None
    hardware: tuple[str, ...] = ()  # the script's options that choose the machines
    array: str | None = None
    time_min_s: int | None = None
    signal_lead_s: int = 0  # how long before the limit its --signal may arrive
    partitions: tuple[str, ...] = ("",)  # each part's list, which is empty for the default
    qos: str | None = None
    clusters: str | None = None
    has_export_file: bool = False  # then no variable of the submitter reaches the job
    directives: tuple[str, ...] = field(default=(), repr=False)  # the lines themselves

    @property
    def is_heterogeneous(self) -> bool:
        return len(self.partitions) > 1


def read_request(script: str) -> Request:
    """The script's request, with the variables of this process that sbatch would heed."""
    written = _parts(script)
    overrides = {
        option: os.environ[variable]
        for variable, option in _VARIABLES.items()
        if os.environ.get(variable)
    }
    parts = [part | overrides for part in written]
    options = parts[0]
    # A --nodes may be a range or a list, as in "2-4", and begins with the least.
    least_nodes = re.split(r"[-,]", options.get("nodes", "1"))[0]
    nodes = _count("nodes", least_nodes) or 1
    least_times = [time_limit_s(part["time-min"]) for part in parts if "time-min" in part]
    return Request(
        time_limit_s=time_limit_s(options["time"]) if "time" in options else None,
        nodes=nodes,
        gpus_per_node=_gpus_per_node(options, nodes),
        hardware=tuple(f"{name}={written[0][name]}" for name in _HARDWARE if name in written[0]),
        array=options.get("array"),
        time_min_s=max(filter(None, least_times), default=None),
        signal_lead_s=max(signal_lead_s(part.get("signal", "")) for part in parts),
        partitions=tuple(part.get("partition", "") for part in parts),
        qos=options.get("qos"),
        clusters=options.get("clusters"),
        has_export_file="export-file" in options,
        directives=tuple(_directives(script).values()),
    )


def read_usable_request(script: str) -> Request:
    """The script's request, without the lines that sbatch would refuse."""
    if not _is_usable(""):
        return Request()
    lines = [line for line in _directives(script).values() if _is_usable(line)]
    return read_request("\n".join(lines))


def _is_usable(line: str) -> bool:
    """Whether sbatch would accept a line. An empty one tests the variables that it reads."""
    try:
        read_request(line)
    except TrainetaError:
        return False
    return True


def signal_lead_s(option: str) -> int:
    """How long before a job's limit a --signal such as "B:USR1@600" may arrive. 0 for none."""
    match = _SIGNAL.fullmatch(option)
    if not match:
        return 0
    asked_s = int(match["seconds"] or _USUAL_SIGNAL_TIME_S)
    if asked_s == 0:
        # Slurm never sends one at @0.
        return 0
    return asked_s + SIGNAL_EARLY_S


def time_limit_s(text: str) -> int | None:
    """The seconds in a --time, or None for no limit. Slurm rounds up to whole minutes."""
    if text.lower() in ("unlimited", "infinite", "-1"):
        return None
    match = _TIME.fullmatch(text)
    if not match:
        raise TrainetaError(
            "its --time is not in a form that Slurm takes; write it like 1-12:00:00"
        )
    counts = [int(count) for count in match["clock"].split(":")]
    begins_with_hours = match["days"] or len(counts) == 3
    units_s = (3600, 60, 1) if begins_with_hours else (60, 1)
    seconds = int(match["days"] or 0) * 86400
    seconds += sum(count * unit_s for count, unit_s in zip(counts, units_s, strict=False))
    if seconds == 0:
        return None
    return math.ceil(seconds / 60) * 60


def time_option(seconds: float) -> str:
    """A time as --time takes it, rounded up to a minute."""
    days, minutes = divmod(math.ceil(seconds / 60), 24 * 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:00"
    return f"{days}-{clock}" if days else clock


def _directives(script: str) -> dict[int, str]:
    """The #SBATCH lines before the first command, by their number."""
    directives = {}
    for number, line in enumerate(script.split("\n"), start=1):
        if line.startswith("#SBATCH"):
            directives[number] = line
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return directives


def _parts(script: str) -> list[dict[str, str]]:
    """The options of each part of a heterogeneous job, or of the one part of any other."""
    parts: list[list[str]] = [[]]
    for number, line in _directives(script).items():
        try:
            words = shlex.split(line.removeprefix("#SBATCH"), comments=True)
        except ValueError as error:
            raise TrainetaError(f"line {number} has a quote that is not closed") from error
        if any("\N{NO-BREAK SPACE}-" in word for word in words):
            raise TrainetaError(f"line {number} has a no-break space before an option; retype it")
        if words and words[0].lower() in ("hetjob", "packjob"):
            parts.append([])
        parts[-1] += words
    return [_options(words) for words in parts]


def _options(words: list[str]) -> dict[str, str]:
    """The options that matter here, under their full names. The last one wins."""
    options = {}
    rest = iter(words)
    for word in rest:
        if word.startswith("--"):
            written, _, value = word[2:].partition("=")
            name = _full_name(written)
        else:
            name = _SHORT.get(word[1:2], "") if word.startswith("-") else ""
            value = word[2:]
        if name in _READ:
            options[name] = value or next(rest, "")
    return options


def _full_name(written: str) -> str:
    """An option's whole name. sbatch takes any start of one that no other option shares."""
    names = [name for name in _READ if name.startswith(written)]
    return names[0] if len(names) == 1 else written


def _gpus_per_node(options: dict[str, str], nodes: int) -> int | None:
    """The GPUs on each node, from whichever of the four options asks for them."""
    entries = [entry.removeprefix("gres/") for entry in options.get("gres", "").split(",")]
    gpu_entries = [entry for entry in entries if entry.split(":")[0] == "gpu"]
    if gpu_entries:
        return _gpus(",".join(gpu_entries))
    if "gpus-per-node" in options:
        return _gpus(options["gpus-per-node"])
    if "gpus" in options:
        return math.ceil(_gpus(options["gpus"]) / nodes)
    if "gpus-per-task" in options:
        return _gpus(options["gpus-per-task"]) * _tasks_per_node(options, nodes)
    return None


def _tasks_per_node(options: dict[str, str], nodes: int) -> int:
    per_node = options.get("ntasks-per-node") or options.get("tasks-per-node")
    if per_node:
        return _count("ntasks", per_node)
    return math.ceil(_count("ntasks", options.get("ntasks", "1")) / nodes)


def _gpus(listed: str) -> int:
    """The count of GPUs in such as "4", "a100:4" or "gpu:t4,gpu:v100:2"."""
    counts = (entry.split(":")[-1] for entry in listed.split(","))
    return sum(int(count) if count.isdecimal() else 1 for count in counts)


def _count(option: str, text: str) -> int:
    if not re.fullmatch(r"\d{1,9}k?", text):
        raise TrainetaError(f"its --{option} is not a whole number, so sbatch would refuse it")
    if text.endswith("k"):
        return int(text[:-1]) * 1024
    return int(text)
