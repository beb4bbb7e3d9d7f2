"""Ultralytics YOLO."""

from typing import TYPE_CHECKING, Any

from traineta.errors import WrongTypeError
from traineta.hooks.adapters.ultralytics import UltralyticsAdapter
from traineta.integrations._base import BaseCallback
from traineta.session import environment
from traineta.session.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BaseCallback, UltralyticsAdapter):
    """Callbacks for an Ultralytics model that forecast when `train` will end.

        ETA(model)
        model.train(...)

    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(self, model: Any, **keywords: "Unpack[Keywords]") -> None:
        if not hasattr(model, "add_callback"):
            raise WrongTypeError(f"model must be an Ultralytics model or trainer; got {model!r}")
        super().__init__(**keywords)
        for event, function in self._by_event().items():
            model.add_callback(event, function)

    def __getstate__(self) -> dict[str, Any]:
        """The attributes with the run's name, which a worker's temporary script must not give."""
        name = self._keywords["name"] or environment.workload_name()
        keywords = self._keywords | {"name": name}
        return super().__getstate__() | {"_earlier_error": None, "_keywords": keywords}
