"""The paths that a job mentions: in its words, scripts, local modules and settings files."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from traineta.cluster import flags
from traineta.cluster.expansion import UNKNOWN
from traineta.cluster.job_spec import JobSpec
from traineta.cluster.launch import SCRIPT_SUFFIXES
from traineta.cluster.shell import Command, inner_script, read_commands
from traineta.errors import TrainetaError
from traineta.session.workload.identity import (
    CODE,
    MOST_FILES,
    SETTINGS,
    imported_files,
    is_small_file,
)

# As in `train.py  # the last try`.
_COMMENT = re.compile(r"(^|\s)#.*", re.MULTILINE)
# As in `save(model, "/runs/a b.pt")` or `"out": "../runs"`. The name is the word before it.
_QUOTED = re.compile(
    r"""
    (["'])
    ([^"'\n]{1,1000})
    \1                 # the same quote again
    """,
    re.VERBOSE,
)
# As in `out: /runs/a b` at the end of a line of settings.
_SETTING = re.compile(
    r"""
    [:=] [ \t]*
    ([^\s"'] [^\n]{0,1000}?)  # a value with no quote before it
    [ \t]* $
    """,
    re.MULTILINE | re.VERBOSE,
)
# As in `OUT=$SCRATCH/runs` or `> ../log` in a shell.
_BARE = re.compile(
    r"""
    [=>] [ \t]*
    ([~$./] [^\s;|&"']{0,1000})  # a word that begins like a path
    """,
    re.VERBOSE,
)
# The end of the text before a word, as in `out_dir: str = Path(f"` or `"out": "`.
_NAME_BEFORE = re.compile(
    r"""
    ([\w.-]+) ["'\]]?  # the name, and what closes a key
    (?:\s*:\s*\w+)?    # its type
    [\s:=(]*
    (?:[\w.]+\()?      # a call around the word
    [rf]? ["']? $
    """,
    re.VERBOSE,
)
# As in `add_argument("--out-dir", default="`.
_OPTION_BEFORE = re.compile(r"""["']--([\w-]+)["']""")
# Hydra's spelling of a variable, as in `${oc.env:SCRATCH,/tmp}`.
_HYDRA_VARIABLE = re.compile(r"\$\{oc\.env:(\w+)[^}]*\}")
# What only the running job fills in: `$name`, `{name}`, `%d`, or a pattern's `*`.
_PLACEHOLDER = re.compile(rf"[${{%*{UNKNOWN}]")


@dataclass(frozen=True)
class Mention:
    """A word that may be a path, and the name of the flag, variable or key that holds it."""

    name: str
    word: str
    folder: Path  # that it counts from

    def path(self) -> Path | None:
        """Its path. Where a part is not known, the folder above that part."""
        if not self.word or "://" in self.word or "\0" in self.word:
            return None
        word = _HYDRA_VARIABLE.sub(r"${\1}", self.word)
        word = os.path.expandvars(word)
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            path = self.folder / Path(word).expanduser()
            while _PLACEHOLDER.search(str(path)) and not path.exists():
                path = path.parent
            return path.resolve()
        return None


class Reading:
    """All that can be read of a job, following the files that it names. Nothing is executed."""

    def __init__(self, job: JobSpec) -> None:
        self.mentions: list[Mention] = []
        self.folders = [Path.cwd()]  # that its commands run in
        self.files: set[Path] = set()
        self.shell_texts: list[str] = []
        self.python_texts: list[str] = []
        self._roots = [Path.cwd()]  # of its local modules
        words = " ".join(job.launch)
        self.shell_texts.append(words)
        if job.script:
            arguments = job.batch_words[1:]
            self._read_file(job.script.resolve(), Path.cwd(), arguments, is_shell=True)
        self._read_command(Command(job.launch), Path.cwd())

    def _read_command(self, command: Command, start: Path) -> None:
        folder = Mention("", command.folder, start).path() or start
        self.folders.append(folder)
        words = command.words
        inner = inner_script(words)
        if inner:
            self._read_shell(inner, folder, ())
        names = {flag.places[-1]: flag for flag in flags.parse_flags(words)}
        for position, word in enumerate(words):
            mention = Mention("", word, folder)
            if position in names:
                mention = Mention(names[position].name, names[position].value, folder)
            if mention.name == "m":
                self._add_module(word, folder)
            if mention.name == "c" and not inner:
                self._read_literals(word, folder, _QUOTED)
            self._add(mention, words[position + 1 :])
        for name, value in command.environment:
            self._add(Mention(name, value, folder))

    def _add_module(self, module: str, folder: Path) -> None:
        stem = module.replace(".", "/")
        self._add(Mention("", f"{stem}.py", folder))
        self._add(Mention("", f"{stem}/__main__.py", folder))

    def _add(self, mention: Mention, arguments: Sequence[str] = ()) -> None:
        """Notes a mention, and reads the file that it names if that is code or settings."""
        self.mentions.append(replace(mention, name=mention.name.lower()))
        is_text = mention.word.lower().endswith((*SETTINGS, *CODE, *SCRIPT_SUFFIXES))
        is_settings_folder = re.fullmatch("config_(path|dir)", mention.name)
        if not (is_text or is_settings_folder or mention.word.startswith("./")):
            return
        path = mention.path()
        if path is None:
            return
        if is_text or _has_shebang(path):
            self._read_file(path, mention.folder, arguments)
        elif is_settings_folder:
            for file in path.rglob("*.y*ml"):
                self._read_file(file, mention.folder, ())

    def _read_file(
        self, file: Path, folder: Path, arguments: Sequence[str], is_shell: bool = False
    ) -> None:
        if file in self.files or len(self.files) >= MOST_FILES or not is_small_file(file):
            return
        self.files.add(file)
        try:
            text = file.read_text(errors="replace")
        except OSError:
            return
        suffix = file.suffix.lower()
        if suffix not in SETTINGS:  # as by `cd "$(dirname "$0")"` or `Path(__file__).parent`
            self.mentions.append(Mention("", str(file.parent), folder))
        if suffix == ".py" or re.match("#!.*python", text):
            self._read_python(file, text, folder)
        elif is_shell or suffix in SCRIPT_SUFFIXES or not suffix:
            self._read_shell(text, folder, arguments)
        else:
            self._read_literals(text, folder, _QUOTED, _SETTING)

    def _read_shell(self, text: str, folder: Path, arguments: Sequence[str]) -> None:
        inherited = [f"{name}={shlex.quote(os.environ[name])}" for name in _variables_in(text)]
        text = "\n".join([*inherited, text])
        self.shell_texts.append(_COMMENT.sub("", text))
        with contextlib.suppress(TrainetaError):
            for command in read_commands(text, arguments):
                self._read_command(command, folder)
        without_inherited = text.split("\n", len(inherited))[-1]
        self._read_literals(without_inherited, folder, _BARE)

    def _read_python(self, file: Path, text: str, folder: Path) -> None:
        self.python_texts.append(_COMMENT.sub("", text))
        if file.parent not in self._roots:
            self._roots.append(file.parent)
        self._read_literals(text, folder, _QUOTED)
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
            for module in imported_files(text.encode(), file, self._roots):
                self._read_file(module, folder, ())

    def _read_literals(self, text: str, folder: Path, *patterns: re.Pattern[str]) -> None:
        text = _COMMENT.sub("", text)
        for pattern in patterns:
            for name, word in _literals(text, pattern):
                self._add(Mention(name, word, folder))
        for name in _variables_in(text):
            if re.search(flags.WRITTEN, name.lower()):
                self._add(Mention(name, os.environ[name], folder))


def _literals(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Each word that the pattern's last group matches, after the name that holds it."""
    for match in pattern.finditer(text):
        start = match.start(pattern.groups)
        before = text[max(start - 100, 0) : start].rpartition("\n")[2]
        name_match = _OPTION_BEFORE.search(before) or _NAME_BEFORE.search(before)
        name = name_match[1] if name_match else ""
        yield name, match[pattern.groups]


def _variables_in(text: str) -> list[str]:
    """The variables of our environment, which the job inherits, that the text has a word for."""
    return sorted(set(re.findall(r"\b[A-Za-z_]\w*", text)) & os.environ.keys())


def _has_shebang(path: Path) -> bool:
    if not is_small_file(path):
        return False
    try:
        with path.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False
