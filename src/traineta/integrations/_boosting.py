"""What the boosting callbacks have in common."""

from typing import TYPE_CHECKING, Any

from traineta import arguments
from traineta.forecast.forecast import Forecast
from traineta.hooks.adapters.boosting import BoostingAdapter
from traineta.integrations._base import BaseCallback
from traineta.session.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack


class BoostingCallback(BaseCallback, BoostingAdapter):
    """A callback whose forecast takes in the rounds that are yet to be passed on."""

    def __init__(
        self, stopper: Any, max_rounds: int | None, **keywords: "Unpack[Keywords]"
    ) -> None:
        super().__init__(**keywords)
        self._given = stopper
        self._max_rounds = arguments.count_or_none("max_rounds", max_rounds)

    def forecast(self) -> Forecast:
        self._pass_on()
        return super().forecast()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_clock": None}
