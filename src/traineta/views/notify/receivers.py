"""The URLs that messages go to. They are secrets, so they are never shown or stored."""

import logging
import multiprocessing.context
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from traineta.errors import TrainetaError, WrongTypeError
from traineta.views.notify.services import in_apprises_spelling, service_of

VARIABLE = "TRAINETA_NOTIFY"
_FORMS = "such as https://example.com/hook or ntfy://topic"


@dataclass(frozen=True)
class Receivers:
    """URLs that stay out of logs and checkpoints. With none, no message is sent."""

    urls: tuple[str, ...] = field(default=(), repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the URLs only for a process that is being started: other pickles may be saved."""
        if multiprocessing.context.get_spawning_popen():
            return Receivers, (self.urls,)
        return type(None), ()

    def __deepcopy__(self, memo: object) -> "Receivers":
        return self

    def but_for_the_environments(self) -> "Receivers":
        """These receivers, less those that `TRAINETA_NOTIFY` names."""
        environments_urls = os.environ.get(VARIABLE, "").split()
        return Receivers(tuple(url for url in self.urls if url not in environments_urls))


Notify = str | Sequence[str] | Receivers | None


def receivers_in(given: Notify, argument: str) -> Receivers | None:
    """The receivers that the user gave as that argument, checked. Spaces separate several."""
    if given is None or isinstance(given, Receivers):
        return given
    texts = [given] if isinstance(given, str) else given
    if not (isinstance(texts, Sequence) and all(isinstance(text, str) for text in texts)):
        raise WrongTypeError(f"{argument} must be a URL or a list of them, {_FORMS}")
    urls = tuple(dict.fromkeys(" ".join(texts).split()))
    for number, url in enumerate(urls, start=1):
        label = argument if len(urls) == 1 else f"URL {number} of {argument}"
        _check_url(url, label)
    return Receivers(urls)


def or_the_environments(given: Receivers | None) -> Receivers:
    """The given receivers, or else those that `TRAINETA_NOTIFY` names, which may be none."""
    if given is not None:
        return given
    return receivers_in(os.environ.get(VARIABLE), VARIABLE) or Receivers()


def _check_url(url: str, label: str) -> None:
    """Refuses a URL that no message could go to. The error names it by its label alone."""
    scheme, separator, _ = url.lower().partition("://")
    is_http = scheme in ("http", "https")
    if not separator or (is_http and not _has_a_host(url)):
        raise TrainetaError(f"{label} is no URL; give one {_FORMS}")
    service = service_of(url)
    if service and not _is_known_to_apprise(url, f"{label}, which is of {service},"):
        raise TrainetaError(
            f"{label} is no webhook of {service} that Apprise takes; "
            "copy a new one whole, or upgrade Apprise"
        )
    if not is_http and not _is_known_to_apprise(url, f"{label}, which is not http(s),"):
        raise TrainetaError(f"{label} is no URL that Apprise takes; see its list of services")


def _has_a_host(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _is_known_to_apprise(url: str, label: str) -> bool:
    try:
        import apprise
    except ImportError:
        remedy = "run pip install '.[notify]' in traineta's folder"
        raise TrainetaError(f"{label} needs Apprise; {remedy}") from None
    # Apprise's log would quote a wrong URL.
    logger = logging.getLogger("apprise")
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        return apprise.Apprise.instantiate(in_apprises_spelling(url)) is not None
    finally:
        logger.disabled = was_disabled
