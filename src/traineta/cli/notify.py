"""`traineta notify`: a test message."""

import json
from datetime import datetime
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError

LONGEST_WAIT_S = 30.0
TEXT = "This is a test. Messages of your trainings will come here."


def notify(
    urls: Annotated[
        list[str] | None, typer.Argument(metavar="[URL]...", help="By default, TRAINETA_NOTIFY.")
    ] = None,
    notify: options.Notify = None,
    as_json: options.AsJson = False,
) -> None:
    """Send a test message."""
    from traineta.forecast.forecast import Forecast
    from traineta.views.notify.outbox import Outbox
    from traineta.views.notify.receivers import or_the_environments, receivers_in

    given = [*(urls or ()), *(notify or ())]
    receivers = or_the_environments(receivers_in(given or None, "what was given"))
    if not receivers.urls:
        raise TrainetaError("name a URL, such as ntfy://topic, or set TRAINETA_NOTIFY")
    forecast = Forecast(datetime.now().astimezone(), TEXT).to_dict()
    failures: list[str] = []
    outbox = Outbox(receivers, lambda error: failures.append(str(error)))
    outbox.send({"event": "test", "name": "traineta", "text": TEXT, "forecast": forecast})
    if not outbox.close(LONGEST_WAIT_S):
        failures.append(f"no answer came within {LONGEST_WAIT_S:.0f} s")
    if failures:
        raise TrainetaError(f"{'; '.join(failures)}; check the URL, and that it can be reached")
    if as_json:
        print(json.dumps({"sent": len(receivers.urls)}))
    else:
        print("The test message was sent.")
