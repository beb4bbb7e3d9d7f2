"""Kubeflow Trainer's status endpoint, which a TrainJob reports its progress to."""

import json
import math
import os
import ssl
import urllib.request
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path

from traineta.forecast.status import Status

_PREFIX = "KUBEFLOW_TRAINER_SERVER_"
TIMEOUT_S = 5
MOST_METRICS = 256
LONGEST_TEXT = 64
LARGEST_INTEGER = 2**31 - 1


def post(status: Status, since_s: float, metrics: Mapping[str, float]) -> None:
    """Sends the whole status, since a field that is left out is cleared."""
    body = json.dumps({"trainerStatus": _trainer_status(status, since_s, metrics)}).encode()
    request = urllib.request.Request(os.environ[f"{_PREFIX}URL"], body)
    request.add_header("Content-Type", "application/json")
    # The token is rotated, so it is read each time.
    token = Path(os.environ[f"{_PREFIX}TOKEN"]).read_text().strip()
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    context = ssl.create_default_context(cafile=os.environ.get(f"{_PREFIX}CA_CERT"))
    handlers = urllib.request.HTTPSHandler(context=context), urllib.request.ProxyHandler({})
    urllib.request.build_opener(*handlers).open(request, timeout=TIMEOUT_S).close()


def _trainer_status(
    status: Status, since_s: float, metrics: Mapping[str, float]
) -> dict[str, object]:
    """The `trainerStatus` of the protocol, for a status that is `since_s` old."""
    forecast = status.forecast
    figures = {status.position.unit: status.position.done}
    if status.job:
        figures["parts_done"] = status.job.position.done
    fields: dict[str, object] = {
        "lastUpdatedTime": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
    }
    if forecast.fraction is not None:
        has_finished = status.ended and status.ended.outcome == "finished"
        most = 100 if has_finished else 99
        fields["progressPercentage"] = min(math.floor(forecast.fraction * 100), most)
    remaining = forecast.remaining
    if remaining and forecast.uncounted:
        figures["eta_at_least_s"] = _whole_seconds(remaining.estimate - since_s)
    elif remaining:
        fields["estimatedRemainingSeconds"] = _whole_seconds(remaining.estimate - since_s)
        # The protocol has no field for a range.
        figures["eta_low_s"] = _whole_seconds(remaining.quantile(0.1) - since_s)
        figures["eta_high_s"] = _whole_seconds(remaining.quantile(0.9) - since_s)
    fields["metrics"] = [
        {"name": name[:LONGEST_TEXT], "value": f"{value:.10g}"}
        for name, value in (figures | dict(metrics)).items()
        if name
    ][:MOST_METRICS]
    return fields


def _whole_seconds(seconds: float) -> int:
    """Seconds as the protocol's integers can hold them."""
    return round(min(max(seconds, 0), LARGEST_INTEGER))
