"""A fitted model, and its file: plain arrays in NumPy's npz, with no pickle.

- `traineta_model`: the file's version.
- `hazard_0`, `hazard_1`, ...: the networks that forecast the stop from the curve. Weights, shaped
  (network, in, out), alternate with biases, shaped (network, 1, out).
- `correction_0`, `correction_1`, ...: likewise, the networks that correct it by earlier runs.
- `tail_exponents`: the two exponents that make very late stops less likely.
- `spread`: the coefficients of the pace's range, in a row for its low side and one for its high.
- `parts_shift`: the coefficient that corrects the time of a job's parts.
- `parts_spread`: the coefficients of that time's range, in two rows likewise.

A file of version 1 or 2 is given the shipped model of parts. One of version 1 also has fewer
inputs and no `tail_exponents`, and forecasts as it did.
"""

import functools
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from traineta.errors import TrainetaError
from traineta.forecast.stopping.features import FEATURES
from traineta.forecast.stopping.hazard import BINS
from traineta.forecast.stopping.learned import LearnedForecaster
from traineta.forecast.stopping.network import Ensemble, Weights
from traineta.forecast.stopping.prior_runs import PRIOR_RUN_FEATURES
from traineta.forecast.timing.alike_parts import RANGE_FEATURES, SHIFT_FEATURES, PartsModel
from traineta.forecast.timing.pace import PACE_FEATURES, RangeModel

VERSION = 3  # of the file, and of the features and bins that it was fitted on
VERSION_1_FEATURES = 119
VERSION_1_TAIL_EXPONENTS = (0.45, 0.0)
LARGEST_BYTES = 64 * 2**20
SHIPPED = Path(__file__).with_name("model.npz")

_DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Model:
    """What a model file holds: the forecaster of the stop, the range of a pace, and of parts."""

    stop: LearnedForecaster
    range_model: RangeModel
    parts: PartsModel


@functools.cache
def shipped() -> Model:
    """The model that comes with traineta."""
    return load(SHIPPED)


def save(model: Model, path: Path) -> None:
    """Writes a model file of the present version, at exactly that path."""
    arrays = {
        "traineta_model": np.array(VERSION),
        "tail_exponents": np.array(model.stop.tail_exponents),
        "spread": [model.range_model.below, model.range_model.above],
        "parts_shift": model.parts.shift,
        "parts_spread": [model.parts.range_model.below, model.parts.range_model.above],
    }
    ensembles = {"hazard": model.stop.hazard, "correction": model.stop.correction}
    for name, ensemble in ensembles.items():
        arrays |= {f"{name}_{depth}": layer for depth, layer in enumerate(ensemble.layers)}
    # Given a name in place of a file, NumPy would add its own suffix.
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def load(path: Path) -> Model:
    """Reads a model file of this version or an earlier one, or raises `TrainetaError`."""
    try:
        arrays = _arrays(path)
        version = int(arrays["traineta_model"])
        if version == 1:
            arrays = _from_version_1(arrays)
        if version <= VERSION:
            return _model(arrays, version)
    except _DAMAGE as error:
        cause = f"{path} is damaged, or is no traineta model"
        raise TrainetaError(f"{cause} ({error}); make one with `traineta fit`") from error
    raise TrainetaError(f"{path} was fitted by a newer traineta; upgrade, or fit it again")


def _arrays(path: Path) -> dict[str, Weights]:
    """The arrays of a file, which is refused if they are too large or not finite."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
            raise TrainetaError(f"it holds more than {LARGEST_BYTES // 2**20} MB")
    with np.load(path, allow_pickle=False) as file:
        arrays = {name: file[name].astype(np.float32) for name in file}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise TrainetaError("not all of its numbers are finite")
    return arrays


def _from_version_1(arrays: dict[str, Weights]) -> dict[str, Weights]:
    """The same model, with no weight on the features that came later."""
    weights = np.pad(arrays["hazard_0"], ((0, 0), (0, FEATURES - VERSION_1_FEATURES), (0, 0)))
    return arrays | {"hazard_0": weights, "tail_exponents": np.array(VERSION_1_TAIL_EXPONENTS)}


def _ensemble(arrays: dict[str, Weights], name: str, inputs: int, outputs: int) -> Ensemble:
    """The networks of that name, which must have so many inputs and outputs."""
    count = sum(key.startswith(f"{name}_") for key in arrays)
    layers = tuple(arrays[f"{name}_{depth}"] for depth in range(count))
    if count % 2 or Ensemble(layers)(np.zeros((1, inputs))).shape != (1, outputs):
        raise TrainetaError(f"its {name} networks have the wrong shape")
    return Ensemble(layers)


def _model(arrays: dict[str, Weights], version: int) -> Model:
    below, above = arrays["spread"].reshape(2, PACE_FEATURES).astype(float)
    exponent, later_exponent = arrays["tail_exponents"].reshape(2).tolist()
    stop = LearnedForecaster(
        _ensemble(arrays, "hazard", FEATURES, BINS),
        _ensemble(arrays, "correction", PRIOR_RUN_FEATURES, 1),
        (exponent, later_exponent),
    )
    # An earlier file has no model of parts, or a copy of the one that was shipped with it.
    parts = shipped().parts if version < 3 else _parts_model(arrays)
    return Model(stop, RangeModel(below, above), parts)


def _parts_model(arrays: dict[str, Weights]) -> PartsModel:
    below, above = arrays["parts_spread"].reshape(2, RANGE_FEATURES).astype(float)
    shift = arrays["parts_shift"].reshape(SHIFT_FEATURES).astype(float)
    return PartsModel(shift, RangeModel(below, above))
