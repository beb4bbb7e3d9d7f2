"""LightGBM, through `train`, `cv` and its scikit-learn classes."""

from typing import TYPE_CHECKING, Any

from traineta import arguments
from traineta.hooks.adapters.lightgbm import EarlyStopping, LightGBMAdapter
from traineta.integrations._boosting import BoostingCallback
from traineta.session.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BoostingCallback, LightGBMAdapter):
    """A LightGBM callback that forecasts when the training will end.

        lightgbm.train(..., callbacks=[stopper, ETA()])
        LGBMClassifier().fit(..., callbacks=[stopper, ETA()])

    It works in `cv` too, and reads `early_stopping_rounds`.
    `max_rounds` is a cap that it cannot find, such as one that a callback of yours sets.
    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(
        self, stopper: Any = None, *, max_rounds: int | None = None, **keywords: "Unpack[Keywords]"
    ) -> None:
        wanted = "what lightgbm.early_stopping() gives"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStopping), wanted)
        super().__init__(stopper, max_rounds, **keywords)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_unread": [], "_watches": [], "_followed_watches": []}
