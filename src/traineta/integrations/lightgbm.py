"""LightGBM, through `train`, `cv` and its scikit-learn classes."""

from typing import TYPE_CHECKING, Any

import lightgbm

from traineta import arguments
from traineta.integrations._base import callers_variable
from traineta.integrations._boosting import BoostingCallback
from traineta.runtime.guard import guarded
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience, Stopper

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]

EarlyStopping = type(lightgbm.early_stopping(1))
SET, METRIC, VALUE, HIGHER_IS_BETTER = range(4)  # the fields of a result


class ETA(BoostingCallback):
    """`lightgbm.train(..., callbacks=[stopper, ETA()])`, and the same for `fit`.

    It finds the stopper, also that of the `early_stopping_rounds` parameter.
    """

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "what lightgbm.early_stopping() gives"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStopping), wanted)
        super().__init__(**keywords)
        self.order = 29  # just before the stopper, which ends the run by raising
        self._given = stopper
        self._watched: dict[int, Stopper] = {}  # by their place among the results
        self._followed = 0
        self._values: list[float | None] = []

    @guarded
    def __call__(self, env: Any) -> None:
        results = env.evaluation_result_list
        if env.iteration == env.begin_iteration:
            self._start(env)
        self._values.append(float(results[self._followed][VALUE]) if results else None)
        is_last = env.iteration + 1 == env.end_iteration
        for place, stopper in self._watched.items():
            stopper.see(float(results[place][VALUE]))
            is_last |= stopper.has_fired
        if is_last or self._clock() >= self._due:
            self._pass_on()
        if is_last:
            self._end()

    def _start(self, env: Any) -> None:
        """The stopper fires once any metric on any held-out set runs out of patience."""
        other_callbacks = callers_variable("callbacks_after_iter", list) or []
        stoppers = (it for it in other_callbacks if isinstance(it, EarlyStopping) and it.enabled)
        stopper, results = next(stoppers, self._given), env.evaluation_result_list or []
        training = (
            getattr(env.model, "_train_data_name", None)
            if isinstance(env.model, lightgbm.Booster)
            else "train"
        )
        held_out = [place for place, result in enumerate(results) if result[SET] != training]
        is_dart = any(
            env.params.get(key) == "dart" for key in ("boosting", "boosting_type", "boost")
        )
        self._watched = {
            place: Stopper(_rule(stopper, results, place))
            for place in (held_out if stopper and not is_dart else ())
            if not stopper.first_metric_only or results[place][METRIC] == results[0][METRIC]
        }
        self._followed, self._values = next(iter([*self._watched, *held_out]), 0), []
        rule = self._watched[self._followed].rule if self._watched else None
        self._begin_rounds(env.end_iteration - env.begin_iteration, rule)
        self._first_is_timed = False  # it is over already

    def _news(self) -> tuple[list[float | None], int | None]:
        values, self._values = self._values, []
        return values, max((stopper.wait for stopper in self._watched.values()), default=None)


def _rule(stopper: Any, results: list[Any], place: int) -> Patience:
    deltas = stopper.min_delta if isinstance(stopper.min_delta, list) else [stopper.min_delta]
    mode = "max" if results[place][HIGHER_IS_BETTER] else "min"
    return Patience(stopper.stopping_rounds, deltas[place % len(deltas)] if deltas else 0, mode)  # type: ignore[arg-type]
