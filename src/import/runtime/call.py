"""Calls one Python function for `scripts.mjs`. The order comes as JSON on stdin, and the answer leaves on stdout."""

import asyncio
import dataclasses
import importlib.util
import inspect
import json
import os
import sys
import textwrap
import traceback
from typing import Any


def function_in_file(path: str, name: str) -> Any:
    sys.path[:0] = [os.path.dirname(path), os.getcwd()]
    module_name = os.path.splitext(os.path.basename(path))[0]
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot load {path}")
    found: Any = importlib.util.module_from_spec(spec)
    # Data classes look their module up by its name.
    sys.modules.setdefault(module_name, found)
    spec.loader.exec_module(found)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def function_of_code(code: str) -> Any:
    """One line is an expression, and several are the body of a function."""
    body = code if "\n" in code else f"return {code}"
    names: dict[str, Any] = {}
    exec(f"import json\ndef main(output, context):\n{textwrap.indent(body, '    ')}", names)  # noqa: S102
    return names["main"]


def as_plain_data(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not JSON")


def answer_to(order: dict[str, Any]) -> str:
    try:
        function = function_of_code(order["code"]) if "code" in order else function_in_file(order["file"], order["name"])
        result = function(*order["args"])
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        return json.dumps({"result": result}, default=as_plain_data, allow_nan=False)
    except Exception as error:  # noqa: BLE001 - whatever the user's code raises is its answer
        traceback.print_exc()
        return json.dumps({"error": f"{type(error).__name__}: {error}"})


if __name__ == "__main__":
    # What the function prints goes to stderr, so that it cannot spoil the answer.
    with os.fdopen(os.dup(1), "w") as channel:
        os.dup2(2, 1)
        channel.write(answer_to(json.load(sys.stdin.buffer)))
