"""A fitted model, and its file: plain arrays in NumPy's npz, with no pickle."""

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

VERSION = 2  # of the file, and of the features and bins that it was fitted on
VERSION_1_FEATURES, VERSION_1_TAIL_EXPONENTS = 119, (0.45, 0.0)
LARGEST_BYTES = 64 * 2**20
SHIPPED = Path(__file__).with_name("model.npz")


@dataclass(frozen=True)
class Model:
    """What a model file holds: the forecaster of the stop, the range of a pace, and of parts."""

    stop: LearnedForecaster
    range_model: RangeModel
    parts: PartsModel


@functools.cache
def shipped() -> Model:
    return load(SHIPPED)


def save(model: Model, path: Path) -> None:
    arrays = {
        "traineta_model": np.array(VERSION),
        "tail_exponents": np.array(model.stop.tail_exponents),
        "spread": [model.range_model.below, model.range_model.above],
        "parts_shift": model.parts.shift,
        "parts_spread": [model.parts.range_model.below, model.parts.range_model.above],
    }
    for name, ensemble in {
        "hazard": model.stop.hazard,
        "correction": model.stop.correction,
    }.items():
        arrays |= {f"{name}_{depth}": layer for depth, layer in enumerate(ensemble.layers)}
    with path.open("wb") as file:  # given a name, NumPy would add its own suffix
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def load(path: Path) -> Model:
    try:
        arrays = _arrays(path)
        version = int(arrays["traineta_model"])
        if version <= VERSION:
            return _model(_from_version_1(arrays) if version == 1 else arrays)
    except (
        OSError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        cause = f"{path} is damaged, or is no traineta model"
        raise TrainetaError(f"{cause} ({error}); make one with `traineta fit`") from error
    raise TrainetaError(f"{path} was fitted by a newer traineta; upgrade, or fit it again")


def _arrays(path: Path) -> dict[str, Weights]:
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


def _model(arrays: dict[str, Weights]) -> Model:
    def ensemble(name: str, inputs: int, outputs: int) -> Ensemble:
        depths = range(sum(key.startswith(f"{name}_") for key in arrays))
        layers = tuple(arrays[f"{name}_{depth}"] for depth in depths)
        if len(layers) % 2 or Ensemble(layers)(np.zeros((1, inputs))).shape != (1, outputs):
            raise TrainetaError(f"its {name} networks have the wrong shape")
        return Ensemble(layers)

    below, above = arrays["spread"].reshape(2, PACE_FEATURES).astype(float)
    exponent, later_exponent = arrays["tail_exponents"].reshape(2).tolist()
    stop = LearnedForecaster(
        ensemble("hazard", FEATURES, BINS),
        ensemble("correction", PRIOR_RUN_FEATURES, 1),
        (exponent, later_exponent),
    )
    return Model(stop, RangeModel(below, above), _parts_model(arrays))


def _parts_model(arrays: dict[str, Weights]) -> PartsModel:
    if "parts_shift" not in arrays:  # as in a file of 6880d76
        return shipped().parts
    below, above = arrays["parts_spread"].reshape(2, RANGE_FEATURES).astype(float)
    shift = arrays["parts_shift"].reshape(SHIFT_FEATURES).astype(float)
    return PartsModel(shift, RangeModel(below, above))
