"""A status as a row of JSON, which `traineta run --json-file` and `traineta watch --json` share."""

from typing import Any

from traineta.forecast.status import Status


def facts(status: Status, state: str, assumptions: list[str]) -> dict[str, Any]:
    """The row of a run in that state, such as "running"."""
    checks = status.checks
    return {
        "state": state,
        "checks": checks.done,
        "max_checks": checks.cap,
        "patience": checks.patience,
        "metric": checks.metric,
        "mode": checks.mode,
        "last": checks.last,
        "best": checks.best,
        **status.forecast.to_dict(),
        "fit_chance": status.limit.chance if status.limit else None,
        "assumptions": assumptions,
    }
