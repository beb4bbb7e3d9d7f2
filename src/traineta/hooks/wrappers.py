"""Wrappers that pass for the function that they wrap: in signatures, tracebacks and warnings."""

from __future__ import annotations

import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = Callable[..., Any]
    Same = TypeVar("Same", bound=Function)

# `warnings` and `logging` pass over the frames of a file so named: "importlib", "_bootstrap".
HIDDEN_FILE = "<traineta's hook, passed over like importlib._bootstrap>"
# These are flags of a code object.
_TAKES_ARGUMENTS = 0x04
_TAKES_KEYWORDS = 0x08

# Its own names begin with `_hook`, so that no parameter hides one.
_WRAPPER = """
def _hook_wrapper({parameters}):
    try:
        _hook_result = _hook_work({arguments})
    except BaseException as _hook_error:
        _hook_hide(_hook_error)
        raise
    if _hook_observe is not None:
        try:
            _hook_observe(_hook_result, {arguments})
        except Exception as _hook_error:
            _hook_fail(_hook_error)
    return _hook_result
"""


def wrapper_of(
    original: Any, work: Function, observe: Function | None, fail: Callable[[Exception], None]
) -> Function:
    """A function with the very parameters of `original`, which it passes on to `work`.

    Then `observe` gets the result and the arguments, and `fail` gets what `observe` raises.
    It is compiled from text, since `getfullargspec` does not follow `__wrapped__`.
    """
    model = original if type(original) is type(_any_call) else _any_call
    parameters, arguments = _parameters_and_arguments(model)
    source = _WRAPPER.format(parameters=", ".join(parameters), arguments=", ".join(arguments))
    names: dict[str, Any] = {
        "__name__": model.__module__,
        "_hook_work": work,
        "_hook_hide": hide_our_frame,
        "_hook_observe": observe,
        "_hook_fail": fail,
    }
    exec(compile(source, HIDDEN_FILE, "exec"), names)
    wrapper = names["_hook_wrapper"]
    wrapper.__code__ = wrapper.__code__.replace(co_name=model.__code__.co_name)
    wrapper.__defaults__ = model.__defaults__
    wrapper.__kwdefaults__ = model.__kwdefaults__
    return functools.update_wrapper(wrapper, original)


def stop_observing(wrapper: Any) -> None:
    """Leaves a wrapper that `wrapper_of` has made only to pass its calls on."""
    wrapper.__globals__["_hook_observe"] = None


def hidden(function: Same) -> Same:
    """Marks a function of ours that stands between the script and a library."""
    function.__code__ = function.__code__.replace(co_filename=HIDDEN_FILE)
    return function


def hide_our_frame(error: BaseException) -> None:
    """Takes the caller, and the hidden frames within it, off the error before a bare `raise`.

    Before Python 3.11, the caller's frame comes back.
    """
    entry = error.__traceback__
    if entry is None:
        return
    while entry.tb_next and entry.tb_next.tb_frame.f_code.co_filename == HIDDEN_FILE:
        entry.tb_next = entry.tb_next.tb_next
    error.__traceback__ = entry.tb_next


def _any_call(*arguments: Any, **keywords: Any) -> None:
    """The model for a wrapper of what is no plain function."""


def _parameters_and_arguments(function: Any) -> tuple[list[str], list[str]]:
    """How a function's parameters are written in its `def`, and in a call that passes them on."""
    code = function.__code__
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keyword_only = [next(names) for _ in range(code.co_kwonlyargcount)]
    parameters = list(positional)
    arguments = list(positional)
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    if code.co_flags & _TAKES_ARGUMENTS:
        parameters.append(f"*{next(names)}")
        arguments.append(parameters[-1])
    elif keyword_only:
        parameters.append("*")
    parameters += keyword_only
    arguments += [f"{name}={name}" for name in keyword_only]
    if code.co_flags & _TAKES_KEYWORDS:
        parameters.append(f"**{next(names)}")
        arguments.append(parameters[-1])
    return parameters, arguments
