"""XGBoost, through `train`, `cv` and its scikit-learn classes."""

from typing import TYPE_CHECKING, Any, SupportsIndex

import xgboost

from traineta import arguments
from traineta.hooks.adapters.xgboost import EarlyStopping, XGBoostAdapter
from traineta.integrations import _pickles
from traineta.integrations._boosting import BoostingCallback
from traineta.session.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BoostingCallback, XGBoostAdapter, xgboost.callback.TrainingCallback):  # type: ignore[misc]
    """An XGBoost callback that forecasts when the training will end.

        xgboost.train(..., callbacks=[ETA()])
        XGBClassifier(..., callbacks=[ETA()])

    It works in `cv` too, and reads `early_stopping_rounds`.
    `max_rounds` is a cap that it cannot find, such as one that a callback of yours sets.
    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(
        self, stopper: Any = None, *, max_rounds: int | None = None, **keywords: "Unpack[Keywords]"
    ) -> None:
        wanted = "an xgboost.callback.EarlyStopping"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStopping), wanted)
        super().__init__(stopper, max_rounds, **keywords)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Pickles the callback so that a model which holds it loads where traineta is absent."""
        if type(self) is not ETA:
            return super().__reduce_ex__(protocol)
        maker = _pickles.ClassIfInstalled(ETA, otherwise=xgboost.callback.TrainingCallback)
        return maker, (), self.__getstate__()
