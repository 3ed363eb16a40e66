"""Hearing of promises that are rejected while nobody awaits them. Only workers import this.

JavaScript cannot see those. QuickJS tells its host, but the Python binding does not pass that on, so this
uses the C interface of the engine that the binding contains.
"""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import _quickjs

_HOOK = b"""(() => {
  const hook = globalThis.rejections = {};
  return (...parts) => { hook.track(...parts) };
})()"""


class _WideValue(ctypes.Structure):
    _fields_ = [("content", c_uint64), ("tag", c_uint64)]


# A JSValue, which is only passed along here. On 32-bit machines the engine packs it into one number.
_Value: Any = _WideValue if ctypes.sizeof(c_void_p) == 8 else c_uint64
_Tracker = ctypes.CFUNCTYPE(None, c_void_p, _Value, _Value, c_bool, c_void_p)
_library = ctypes.CDLL(_quickjs.__file__)


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, _library))


def track_rejections(context: Any) -> object:
    """Makes the global `rejections`. What it returns must be kept for as long as the context.

    Its `track` is called with a promise and its reason, and with the promise alone if it is handled later.
    """
    # These are the first two fields of the binding's object.
    runtime, c_context = (c_void_p * 2).from_address(id(context) + object.__basicsize__)
    if _function("JS_GetRuntime", c_void_p, c_void_p)(c_context) != runtime:
        raise RuntimeError("This release of quickjs-ng is not supported")
    evaluate = _function("JS_Eval", _Value, c_void_p, c_char_p, c_size_t, c_char_p, c_int)
    call = _function("JS_Call", _Value, c_void_p, _Value, _Value, c_int, c_void_p)
    take_exception = _function("JS_GetException", _Value, c_void_p)
    free = _function("JS_FreeValue", None, c_void_p, _Value)
    hook = evaluate(c_context, _HOOK, len(_HOOK), b"<hook>", 0)

    def track(_context: int, promise: Any, reason: Any, is_handled: bool, _opaque: None) -> None:
        call(c_context, hook, hook, 1 if is_handled else 2, (_Value * 2)(promise, reason))
        free(c_context, take_exception(c_context))  # There is one if the memory or the stack is full.

    tracker = _Tracker(track)
    _function("JS_SetHostPromiseRejectionTracker", None, c_void_p, _Tracker, c_void_p)(runtime, tracker, None)
    return tracker
