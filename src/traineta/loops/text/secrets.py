"""Takes out of a line what may be secret, before names are read from it."""

import re

from traineta.loops import names

_URL = re.compile(
    r"""(?<![\w+.-])[\w+.-]{0,99}:
    (?: //(?:\S{0,300}@)?  # https://user:password@host/path?query
      | [^\s'",|]{1,300}@(?=[a-z]{2})(?!\w{1,20}[:=]\ ?\d{0,3}\.\d)  # user:password@host
    )[^\s,|'"]*""",
    re.VERBOSE,
)
# A setting, whose value would pass for the first word of the next name.
_SETTING = re.compile(
    r"""(
      (?: (?<=[\w'"])\ ?=\ ?  # key=abc val_loss=0.5
        | (?<![\w-])--[a-z][\w-]{0,40}\x20  # --login abc val_loss=0.5
        | (?:bearer|password)\x20
        | (?:key|token|secret|passw(?:or)?d|pwd|auth|credentials?)['"]?\ ?:\ ?  # token: abc
          (?:(?:bearer|basic)\ )?
      )
      (?:[^\s=,;|]{0,200}?[^\w\s=,;|/])??  # the value's start, which no name could hold
    )([^\W\d][\w@/.-]{0,200})(?=\ )""",
    re.VERBOSE | re.IGNORECASE,
)
_MAY_SET = re.compile("=|--|key|token|secret|passw|pwd|auth|credential|bearer")  # far quicker


def without_urls_and_settings(text: str) -> str:
    """A line without what may be secret, and could otherwise be read as a part of a name."""
    if "://" in text or "@" in text:
        text = _URL.sub("|", text)
    if _MAY_SET.search(text.lower()):
        text = _SETTING.sub(_without_value, text)
    return text


def _without_value(setting: re.Match[str]) -> str:
    """The value stays in "split=val loss=0.5", where it does belong to the name."""
    if names.is_usual(setting[2]):
        return setting[0]
    return f"{setting[1]}|"
