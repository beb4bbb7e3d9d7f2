"""The files and variables that a job's shell reads, by its scripts' text. A shell has no hooks."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from traineta.cluster.job_spec import JobSpec
from traineta.cluster.launch import script_text
from traineta.cluster.shell import inner_script, located
from traineta.session.workload.identity import MOST_FILES, files_of, is_small_file

_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")  # "$MODEL" or "${MODEL:-small}"
# `source env.sh`, `. "$(dirname "$0")/env.sh"`, `bash stage.sh`, `$(cat models)` or `done < models`
_FILE = re.compile(
    r"""
    (?: \bsource | (?<!\S)\. | \b(?:ba)?sh | \$\(cat | \$\(< | \bdone[ ]*< ) [ \t]+ ["']?
    (?: \$\( [^()\n]{1,80} \) "? / | \$\{?\w+\}? "? / )?
    ( [\w.][\w./-]{0,200} )
    """,
    re.VERBOSE,
)


@dataclass
class ShellInputs:
    """What the scripts refer to. The job script itself is left out, since its commands count."""

    files: list[Path] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)


def shell_inputs(job: JobSpec) -> ShellInputs:
    """The inputs of the job's script, of its `sh -c` text, and of the scripts that those read."""
    scripts = [file for file, _ in files_of(job) if file.suffix == ".sh"]
    if job.script:
        scripts.append(job.script)
    folders = [Path(), located(".", job.training) or Path(), *(file.parent for file in scripts)]
    texts = [inner_script(job.launch) or "", *map(_text_of, scripts)]
    inputs = ShellInputs()
    # The list grows as files are found, and the loop goes on to those too.
    for text in texts:
        code = _COMMENT.sub("", text)
        inputs.variables.update(_VARIABLE.findall(code))
        for name in _FILE.findall(code):
            file = _own_file(name, folders)
            is_new = file not in inputs.files and file not in scripts
            if file and is_new and len(inputs.files) < MOST_FILES:
                inputs.files.append(file)
                texts.append(_text_of(file))
    return inputs


def _own_file(name: str, folders: list[Path]) -> Path | None:
    """The first file of that name in the folders, unless it activates a virtual environment."""
    if Path(name).name == "activate":
        return None
    return next((folder / name for folder in folders if is_small_file(folder / name)), None)


def _text_of(file: Path) -> str:
    with contextlib.suppress(OSError):
        if is_small_file(file):
            return script_text(file.read_bytes())
    return ""
