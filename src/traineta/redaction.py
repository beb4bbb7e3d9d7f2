"""Takes logins and tokens out of a text that is to be shown.

The hooks load this too, so it needs only Python 3.9's standard library.
"""

from __future__ import annotations

import os
import re
import sys

HIDDEN = "***"

_VARIABLES = ("TRAINETA_DATABASE", "TRAINETA_NOTIFY")
# The end of a word, from where it may be secret. Some services have their token as host or path.
_SECRET_END = (
    r"(?is)(?<=\w\w)://.*"  # slack://TOKEN
    r"|(?<!^\w):(?=\S*@).*"  # user:PASSWORD@host
    r"|(?:pass|pwd|token|secret|key)\w{0,9} ?(=.*)"  # host=db password=PASSWORD
)
# A Path runs a URL's slashes together. The login that our own advice shows is no secret.
_LOGIN = r"(?<=\w\w)(:/{1,3})(?!/|user:password@)\S{0,2000}@"
_QUERY = r"(?<=\w\w)(:/[^\s?]{0,2000}\?)[^\s'\"]+"


def without_secrets(text: str) -> str:
    """The text with no URL's login or query, and no URL or connection string that we were given."""
    for word in sorted(_given_words(), key=len, reverse=True):
        text = _without_secret_end(text, word)
    text = re.sub(_QUERY, _without_query, text)
    return re.sub(_LOGIN, rf"\1{HIDDEN}@", text)


def _given_words() -> list[str]:
    words = list(getattr(sys, "argv", ())[1:])
    for variable in _VARIABLES:
        words.append(os.environ.get(variable, ""))
    return words


def _without_secret_end(text: str, word: str) -> str:
    """Only letters and digits are compared, since a Path or a repr changes what lies between."""
    match = re.search(_SECRET_END, word)
    if match is None:
        return text
    secret = match[1] or match[0]
    pieces = re.findall(r"\w+", secret)
    if not pieces:
        return text
    lead = "://" if secret.startswith("://") else secret[0]
    pattern = secret[0] + r"\W*" + r"\W+".join(pieces) + r"(?!\w)"
    return re.sub(pattern, lead + HIDDEN, text)


def _without_query(url: re.Match[str]) -> str:
    """With an @ after the question mark, either side of that may be a password."""
    if "@" in url[0].partition("?")[2]:
        return f"://{HIDDEN}"
    return url[1] + HIDDEN
