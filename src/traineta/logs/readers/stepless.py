"""Values that were logged with no step, which TensorBoard and MLflow store at step 0."""


class Stepless:
    """Tells such values from a first step, by their coming at step 0 again and again."""

    def __init__(self) -> None:
        self._was_at_zero: dict[str, bool] = {}  # by name, for its last value

    def step_of(self, name: str, stored_step: int) -> int | None:
        """The step of a name's next value, or None if it had none."""
        was_at_zero = self._was_at_zero.get(name, False)
        self._was_at_zero[name] = stored_step == 0
        if was_at_zero and stored_step == 0:
            return None
        return stored_step
