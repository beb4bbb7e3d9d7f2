"""The URLs that messages go to. They are secrets, so they are never shown or stored."""

import logging
import multiprocessing.context
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from traineta.errors import TrainetaError, WrongTypeError

VARIABLE = "TRAINETA_NOTIFY"
_FORMS = "such as https://example.com/hook or ntfy://topic"


@dataclass(frozen=True)
class Receivers:
    """URLs that stay out of logs and checkpoints. With none, no message is sent."""

    urls: tuple[str, ...] = field(default=(), repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """A process that is being started gets them. Any other pickle may be saved to a file."""
        if multiprocessing.context.get_spawning_popen():
            return Receivers, (self.urls,)
        return type(None), ()

    def __deepcopy__(self, memo: object) -> "Receivers":
        return self

    def but_for_the_environments(self) -> "Receivers":
        others = os.environ.get(VARIABLE, "").split()
        return Receivers(tuple(url for url in self.urls if url not in others))


Notify = str | Sequence[str] | Receivers | None


def receivers_in(given: Notify, argument: str) -> Receivers | None:
    """Those that the user gave as that argument, checked. Spaces separate several."""
    if given is None or isinstance(given, Receivers):
        return given
    texts = [given] if isinstance(given, str) else given
    if not (isinstance(texts, Sequence) and all(isinstance(it, str) for it in texts)):
        raise WrongTypeError(f"{argument} must be a URL or a list of them, {_FORMS}")
    urls = tuple(dict.fromkeys(" ".join(texts).split()))
    for number, url in enumerate(urls, start=1):
        _check(url, argument if len(urls) == 1 else f"URL {number} of {argument}")
    return Receivers(urls)


def or_the_environments(given: Receivers | None) -> Receivers:
    return given or receivers_in(os.environ.get(VARIABLE), VARIABLE) or Receivers()


def _check(url: str, which: str) -> None:
    scheme, is_url, _ = url.lower().partition("://")
    if not is_url or (scheme in ("http", "https") and not _has_a_host(url)):
        raise TrainetaError(f"{which} is no URL; give one {_FORMS}")
    if scheme not in ("http", "https") and not _is_known_to_apprise(url, which):
        raise TrainetaError(f"{which} is no URL that Apprise takes; see its list of services")


def _has_a_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False


def _is_known_to_apprise(url: str, which: str) -> bool:
    try:
        import apprise
    except ImportError:
        remedy = "run pip install '.[notify]' in traineta's folder"
        raise TrainetaError(f"{which} needs Apprise, since it is not http(s); {remedy}") from None
    its_log = logging.getLogger("apprise")  # which would quote a wrong URL
    was_disabled, its_log.disabled = its_log.disabled, True
    try:
        return apprise.Apprise.instantiate(url) is not None
    finally:
        its_log.disabled = was_disabled
