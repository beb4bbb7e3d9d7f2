"""The settings that a script states, which are told when they change."""

from __future__ import annotations

from .allowance import Allowance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .seams import Hook

_reported: dict[str, float] = {}
_changes = Allowance(burst=200, per_second=20)


def tell_settings(hook: Hook, settings: dict[str, float]) -> None:
    """Reports the settings, unless all have been reported or they change too often."""
    if settings.items() <= _reported.items():
        return
    if _changes.spend():
        _reported.update(settings)
        hook.listener.tell_settings(settings)
