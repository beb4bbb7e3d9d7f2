"""When will this training finish? A finish time with an honest range."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["Distribution", "Forecast", "Job", "Patience", "Tracker", "TrainetaError", "attach"]

if TYPE_CHECKING:
    from traineta.attaching import attach
    from traineta.distribution import Distribution
    from traineta.errors import TrainetaError
    from traineta.forecast.forecast import Forecast
    from traineta.job import Job
    from traineta.portable.patience import Patience
    from traineta.tracker import Tracker
else:
    _MODULES = {
        "Distribution": "distribution",
        "Forecast": "forecast.forecast",
        "Job": "job",
        "Patience": "portable.patience",
        "Tracker": "tracker",
        "TrainetaError": "errors",
        "attach": "attaching",
        "load_ipython_extension": "attaching",
    }

    def __getattr__(name: str) -> object:
        """Each loads on first use: a loader's workers import the script, and track nothing."""
        if name not in _MODULES:
            raise AttributeError(f"module 'traineta' has no attribute {name!r}")
        return getattr(importlib.import_module(f"traineta.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

    # Release 6880d76 pickled a `Patience` as `traineta.stopping.rules.Patience`.
    for _name in ("traineta.stopping", "traineta.stopping.rules"):
        sys.modules.setdefault(_name, ModuleType(_name)).__getattr__ = __getattr__
