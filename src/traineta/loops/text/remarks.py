"""What a line says of the run as a whole: its settings, its stopper, its best model, its end."""

import re

from traineta.loops.facts import NO_REMARKS, Mark, Outcome, Remarks
from traineta.portable.settings import known_settings

# "Starting training", "Loaded 50000 samples", "Using device: cuda", "Trainable parameters: 11M"
_SET_UP = re.compile(
    r"\b(?:(?:start|begin)\w{0,4} (?:the |of |to )?train|training (?:start|begin)|loaded\b"
    r"|using (?:device|cuda|cpu|gpu)|(?:total|trainable|number of) param)|^namespace\("
)
_HELD_OUT = re.compile(r"\b(?:val|eval|test|dev\b)")  # such data may be loaded for each check
_MAY_REMARK = re.compile(
    r"stop|improve|patience|best|sav|creased|monitor|main_ind|delta|trigger|[*★⭐]"
    r"|epoche?s|epoch[_(]|(total|max|num|end).?epoch|max_|_passes|_episodes|batch.size"
    r"|steps|_iters|_iter\b|_iteration|batches|_itrs|folds|_fold|_splits|_trials"
    r"|oracle|finish|complete|done|runtime|training (time|ended)|of training"
    r"|traceback|interrupt|cancelled|kill|exit code|fault|terminated|^\^c"
)

_SETTING = re.compile(
    r"""([a-z][\w.-]{0,40}(?: [a-z]{1,12}){0,3})"""
    r"""['"]? {0,40}(?:[:=]|\.{3,80})[ \t]{0,40}['"]?"""
    r"(?=(\d{1,3}(?:,\d{3}){1,3}\b|[\w./@-]{1,30}))"
)
# With no colon or equals sign: as a flag, or alone on its line, as in a table.
_BARE_SETTING = re.compile(
    r"(?:(?<!\S)--|^\W{0,9}(?=[^\d:=]{1,99}[\d.e-]{1,20}\W{0,80}$))"
    r"([a-z][\w.-]{0,40}(?: [a-z]{1,12}){0,2})[ \t|]{1,60}(\d[\d.e-]{0,19})(?!\S)"
)
_SETTING_IN_PROSE = re.compile(
    r"\b(?:train|run|start|fine-?tun)\w{0,4}:? "
    r"(?:(?!improv|stop|warm|freez|frozen|not? |finish|complet|done)\S{1,40} ){0,4}?"
    r"(?:for (?:up to |at most )?|\(|(?<=training: )|(?<=training ))"
    r"(?P<epochs>\d{1,9}) (?:total |meta )?epoch(?!s? (?:without|with no))"
    r"|(?<![\w-])total steps (?P<steps>\d{1,12})"
    r"|\bmax:? (?P<max_epochs>\d{1,9}) epochs"
    r"|(?:total (?:micro )?batches|(?:steps|iter\w{0,6}|batches)[ _]per[ _]epoch)"
    r"['\" :=]{1,5}(?P<batches>\d{1,9})\b"
    r"|early.?stopping (?:with )?patience (?:of )?(?P<patience>\d{1,9})"
)
_OF_A_SCHEDULER = re.compile("schedul|plateau|reduce|warm|freez|frozen|\\blr\\b")
_FOLLOWED = {
    "monitor",
    "save_best",
    "main_indicator",
    "metric_for_best_model",
    "best_checkpoint_metric",
}
_FEW_SETTINGS = 4
_BARE_EPOCH = re.compile(r"(train(ing)?[_.])?epoch")
_OF_SETTINGS = re.compile(r"batch.?size|namespace\(")
_OF_PROGRESS = re.compile(r"loss\W{1,4}\d{1,9}\.\d")

_COUNTER = re.compile(
    r"(?:early.?stop|patience|no.improve|not improve|(?:without|since|since last) improve"
    r"|bad.epochs|trigger.times)(?:(?!epoch )\D){0,50}?"
    r"(?<![\d.])(?P<wait>\d{1,9})(?: epochs?)? ?(?:out of|of|/) ?(?P<patience>\d{1,9})(?!\.?\d)"
)
_WAIT = re.compile(r"(?:no improvement|not improved?)\D{0,40} (?:for|in) (\d{1,9}) (?:epoch|check)")
_IN_ROUNDS = re.compile(
    r"(?:don't improve for|hasn't improved in) (\d{1,9}) rounds|\((\d{1,9}) iterations wait\)"
)
_STOPPED = re.compile(
    r"\bearly.?stop(?:ping|ped)?"
    r"(?:\W{0,3}(?:triggered|activated|reached|at|after|on|due|because|best|ep ?\d|epoch \d)\b"
    r"|\W{0,6}$| \(patience|: (?:no |patience\W{0,3}\d{1,9} reached)| ep\d)"
    r"|stop\w{0,4} (?:training )?early|best iteration(?: is)?:"
    r"|[,.!] stopping(?: training)?\W{0,6}$|patience (?:exceeded|exhausted)"
    r"|restoring model weights from"
    r"|stopped by overfitting|signaling trainer to stop"
)
_FINISHED = re.compile(
    r"'train_runtime':|^\W{0,80}(?:all )?(?:done|finished)(?: training|[.!]|$)"
    r"|(?:finished|\bend of) training(?! (?:epoch|step|batch))"
    r"|finished with exit code 0|trainer\.fit` stopped"
    r"|saved pipeline to|^(?:total )?training time:? \d"
    r"|(?:training|optimi[sz]ation|pipeline)(?: is| has)? (?:finished|completed?|done|ended)\b"
    r"|epochs completed in|oracle triggered exit"
)
_FAILED = re.compile(
    r"traceback \(most recent call last\)|(?:^|detected )keyboardinterrupt|^\^c"
    r"|training (?:was )?interrupted"
    r"|segmentation fault|^terminated$|(?:exited|finished) with exit code -?[1-9]"
    r"|\*\*\* (job|step) \d{1,12}\S{0,20} on \S{1,80} cancelled"
    r"|oom[-_]kill|\d {1,9}killed |^killed$"
)
_DENIED = re.compile(
    r"\b(?:no|not|without|loading|loaded|restor\w{1,3}|final)\b|n't|best[_ ]?(?:epoch|iter|step)\W"
)
_BEST = re.compile(r"(?<![a-z])best|improved|creased|\*\s{0,9}$|[★⭐]")


def tells_of_set_up(message: str) -> bool:
    """Whether the line is of the kind that comes before training, and not within an epoch."""
    lower = message.lower()
    return bool(_SET_UP.search(lower)) and not _HELD_OUT.search(lower)


def remarks_in(lower: str, has_epoch: bool) -> Remarks:
    """Of a line in lower case. One that names an epoch does not end the run by being "done"."""
    if not _MAY_REMARK.search(lower):
        return NO_REMARKS
    if _FAILED.search(lower):
        return Remarks(outcome="failed")
    counter = _COUNTER.search(lower)
    is_waiting = counter and 0 < int(counter["wait"]) < int(counter["patience"])
    has_stopped = bool(_STOPPED.search(lower)) and not is_waiting
    has_ended = has_stopped or (_FINISHED.search(lower) and (not has_epoch or "runtime" in lower))
    settings, followed = _settings(lower)
    wait = None
    if counter:
        is_stoppers = not _OF_A_SCHEDULER.search(counter[0]) and "reduc" not in lower
        settings = {"patience": float(counter["patience"])} if is_stoppers else {}
        wait = int(counter["wait"]) if is_stoppers else None
    elif found := _IN_ROUNDS.search(lower):
        settings = {"patience": float(found[1] or found[2])}
    elif found := _WAIT.search(lower):
        wait = int(found[1])
        settings = {"patience": wait} if has_stopped or "stop if" in lower else settings
    mark: Mark | None = None
    if not (has_ended or _DENIED.search(lower)):
        mark = "best" if _BEST.search(lower) else "saved" if "sav" in lower else None
    outcome: Outcome | None = "finished" if has_ended else None
    repeats_best = "best iteration" in lower
    remarks = Remarks(settings, followed, wait, mark, outcome, repeats_best, has_stopped)
    return NO_REMARKS if remarks == NO_REMARKS else remarks


def _settings(lower: str) -> tuple[dict[str, float], str | None]:
    """A name may come after other words, so each of its endings is tried."""
    pairs = _SETTING.findall(lower) if "=" in lower or ":" in lower or "..." in lower else []
    pairs += _BARE_SETTING.findall(lower)
    entries = []
    for name, value in pairs:
        words = name.split()
        is_others = _OF_A_SCHEDULER.search(name) and name != "scheduled epochs"
        if not is_others and not {"best", "last", "start", "save", "every", "per"}.intersection(
            words
        ):
            entries += [
                ("_".join(words[at:]), value.rstrip(".").replace(",", ""))
                for at in range(len(words))
            ]
    # A bare "epoch" is the cap only among other settings, and else the position.
    is_among_settings = bool(_OF_SETTINGS.search(lower)) and not _OF_PROGRESS.search(lower)
    settings = known_settings(
        entry for entry in entries if is_among_settings or not _BARE_EPOCH.fullmatch(entry[0])
    )
    if len(pairs) <= _FEW_SETTINGS and _OF_A_SCHEDULER.search(lower.replace("lr", "")):
        settings.pop("any_patience", None)
    if lower.startswith(("best", "current ")):  # a search's result, or the position
        settings = {}
    if found := _SETTING_IN_PROSE.search(lower):
        stated = found.groupdict().items()
        settings |= {name.removeprefix("max_"): float(value) for name, value in stated if value}
    return settings, next((value for name, value in entries if name in _FOLLOWED), None)
