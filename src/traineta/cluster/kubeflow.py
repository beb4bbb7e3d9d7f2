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
MOST_METRICS, LONGEST_TEXT, LARGEST_INTEGER = 256, 64, 2**31 - 1


def post(status: Status, since_s: float, metrics: Mapping[str, float]) -> None:
    """Sends the whole status, since a field that is left out is cleared."""
    body = json.dumps({"trainerStatus": _trainer_status(status, since_s, metrics)}).encode()
    request = urllib.request.Request(os.environ[f"{_PREFIX}URL"], body)
    request.add_header("Content-Type", "application/json")
    token = Path(os.environ[f"{_PREFIX}TOKEN"]).read_text().strip()  # it is rotated
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    context = ssl.create_default_context(cafile=os.environ.get(f"{_PREFIX}CA_CERT"))
    handlers = urllib.request.HTTPSHandler(context=context), urllib.request.ProxyHandler({})
    urllib.request.build_opener(*handlers).open(request, timeout=TIMEOUT_S).close()


def _trainer_status(
    status: Status, since_s: float, metrics: Mapping[str, float]
) -> dict[str, object]:
    forecast, figures = status.forecast, {status.position.unit: status.position.done}
    if status.job:
        figures["parts_done"] = status.job.position.done
    fields: dict[str, object] = {
        "lastUpdatedTime": f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
    }
    if forecast.fraction is not None:
        most = 100 if status.ended and status.ended.outcome == "finished" else 99
        fields["progressPercentage"] = min(math.floor(forecast.fraction * 100), most)
    if remaining := forecast.remaining:
        seconds = remaining.estimate, remaining.quantile(0.1), remaining.quantile(0.9)
        likely, low, high = (round(min(max(it - since_s, 0), LARGEST_INTEGER)) for it in seconds)
        fields["estimatedRemainingSeconds"] = likely
        figures |= {"eta_low_s": low, "eta_high_s": high}  # the protocol has no field for a range
    fields["metrics"] = [
        {"name": name[:LONGEST_TEXT], "value": f"{value:.10g}"}
        for name, value in (figures | dict(metrics)).items()
        if name
    ][:MOST_METRICS]
    return fields
