"""Runs a Python tools module's handlers, or one function of any module, one order at a time.

It speaks the same lines of JSON as `worker.mjs`, and `worker.rs` is the other end.
"""

from __future__ import annotations

import sys

# A project's own `json.py` or `types.py` must not take the place of what is imported below.
sys.path[:] = [entry for entry in sys.path if entry]

import json
import os
import re
import threading
import traceback
import types
import warnings
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

END_OF_CALL = b"\0promptmgr:end\0"

# Imports may hold on to old copies of the module, so a worker that has evaluated many asks to be replaced.
MAX_EVALUATIONS = 5000

# Far more than the other end keeps, since it takes secrets out before it cuts a message.
MAX_ERROR_LENGTH = 100_000

INTERNET_FAMILIES = (2, 10, 30)


def deny_network(event: str, arguments: tuple[Any, ...]) -> None:
    """Where the kernel also denies sockets, this still gives the better message."""
    # On Windows, asyncio itself needs a pair of loopback sockets.
    opens = event == "socket.__new__" and arguments[1] in INTERNET_FAMILIES and os.name != "nt"
    if opens or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        raise PermissionError("handlers have no network; set `toolRunner.network` to allow it")


class SharedLoop:
    """The one event loop of all async handlers, since a client that they share is bound to the loop of its first use.

    `asyncio` is imported only when a handler needs it, because that takes longer than Python does to start.
    """

    def __init__(self) -> None:
        self.loop: AbstractEventLoop | None = None

    def settle(self, result: Any) -> Any:
        if not isinstance(result, Awaitable):
            return result
        import asyncio

        if self.loop is None or self.loop.is_closed():
            self.loop = self.adopt_or_create()
        # Code that has called `asyncio.run` since the last call has left the thread without a loop.
        asyncio.set_event_loop(self.loop)
        return self.loop.run_until_complete(result)

    @staticmethod
    def adopt_or_create() -> AbstractEventLoop:
        """The module may have opened its client on the thread's loop while it was loading."""
        import asyncio

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                loop = asyncio.get_event_loop()
        except RuntimeError:
            return asyncio.new_event_loop()
        return asyncio.new_event_loop() if loop.is_closed() else loop

    def tasks(self) -> set[Any]:
        if self.loop is None:
            return set()
        import asyncio

        return set(asyncio.all_tasks(self.loop))


def count_threads() -> int:
    """The loop keeps idle threads for `asyncio.to_thread` and for name lookups, which are no handler's work."""
    return sum(not thread.name.startswith("asyncio_") for thread in threading.enumerate())


def has_children() -> bool:
    if os.name == "nt":
        return False
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def failure(error: BaseException) -> dict[str, Any]:
    frames = error.__traceback__
    while frames and (frames.tb_frame.f_code.co_filename.startswith("<") or frames.tb_frame.f_globals.get("__name__") == "importlib"):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    message = f"{type(error).__name__}: {error}"[:MAX_ERROR_LENGTH]
    cause = "MissingPythonPackage" if isinstance(error, ModuleNotFoundError) else None
    return {"error": ["Execution", message.encode(errors="replace").decode()], "cause": cause}


def plain(value: Any) -> Any:
    """Data classes and Pydantic models are what many handlers return, often with dates and ids in them."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    # These are told by their module, which spares every worker the time to import them.
    if type(value).__module__ in ("datetime", "uuid", "decimal"):
        return value.isoformat() if hasattr(value, "isoformat") else str(value)
    raise TypeError(f"it holds a `{type(value).__name__}`")


def as_json_schema(schema: Any) -> Any:
    """Asks a Pydantic model, or a `TypeAdapter`, for its JSON Schema."""
    # The last is the name in Pydantic 1.
    for method in ("model_json_schema", "json_schema", "schema"):
        if callable(getattr(schema, method, None)):
            return getattr(schema, method)()
    if isinstance(schema, type):
        name = schema.__name__
        raise TypeError(f"an `inputSchema` is the class `{name}`; give JSON Schema, or `pydantic.TypeAdapter({name})`")
    return schema


def declaration(tool: Any) -> Any:
    if isinstance(tool, dict) and "inputSchema" in tool:
        return {**tool, "inputSchema": as_json_schema(tool["inputSchema"])}
    return tool


def integer_or_digits(digits: str) -> int | str:
    """The other end holds 64 bits, and would round a longer integer."""
    return int(digits) if -(2**63) <= int(digits) < 2**64 else digits


def encode(answer: dict[str, Any]) -> bytes:
    try:
        text = json.dumps(answer, allow_nan=False, ensure_ascii=False, default=plain)
        if re.search(r"\d{19}", text):
            text = json.dumps(json.loads(text, parse_int=integer_or_digits), ensure_ascii=False)
        return text.encode()
    except (TypeError, ValueError, RecursionError) as error:
        problem = ["InvalidResponse", f"the result is not JSON: {error}"]
        return json.dumps({"error": problem, "spent": answer.get("spent", False)}).encode()


class Module:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        sys.path[:0] = [os.path.dirname(self.path), os.getcwd()]
        with open(self.path, "rb") as source:
            self.code = compile(source.read(), self.path, "exec", dont_inherit=True)
        self.evaluations = 0
        self.loop = SharedLoop()
        self.evaluate()
        self.folder, self.variables = os.getcwd(), dict(os.environ)

    def evaluate(self) -> None:
        module = types.ModuleType("promptmgr_tools")
        module.__file__ = self.path
        sys.modules[module.__name__] = module
        self.exports, self.touched = module.__dict__, False
        self.evaluations += 1
        exec(self.code, self.exports)  # noqa: S102 - running the module is the job

    def functions(self, group: str) -> dict[str, Any]:
        found = self.exports.get(group)
        return {name: item for name, item in found.items() if callable(item)} if isinstance(found, dict) else {}

    def describe(self) -> dict[str, Any]:
        names = {group: list(self.functions(group)) for group in ("handlers", "checks")}
        tools = self.exports.get("tools")
        if isinstance(tools, (list, tuple)):
            tools = [declaration(tool) for tool in tools]
        return {"result": {"tools": tools, **names}}

    def call(self, order: dict[str, Any]) -> dict[str, Any]:
        if order["fresh"] and self.touched:
            os.chdir(self.folder)
            if os.environ != self.variables:
                os.environ.clear()
                os.environ.update(self.variables)
            self.evaluate()
        self.touched = True
        function = self.functions(order["group"]).get(order["name"])
        if function is None:
            return {"error": ["NotFound", f"the tool `{order['name']}` has no handler"]}
        threads = count_threads()
        had_children = has_children()
        tasks = self.loop.tasks()
        try:
            answer = {"result": self.loop.settle(function(order["args"], order["context"]))}
        except Exception as error:  # noqa: BLE001 - any fault of a handler is its answer
            answer = failure(error)
        left_work = count_threads() > threads or (has_children() and not had_children) or bool(self.loop.tasks() - tasks)
        return {**answer, "spent": left_work or self.evaluations >= MAX_EVALUATIONS}


def import_file(path: str) -> types.ModuleType:
    """Imports a file as its own program would: as a part of its package, if it has one."""
    import importlib.util

    folder, name = os.path.split(os.path.splitext(path)[0])
    with open(path, "rb") as source:
        has_relative_import = re.search(rb"^\s*from \.", source.read(), re.MULTILINE) is not None
    top, names = folder, [] if name == "__init__" else [name]
    while os.path.isfile(os.path.join(top, "__init__.py")) or (has_relative_import and top == folder):
        top, package = os.path.split(top)
        if not package:
            break
        names.insert(0, package)
    sys.path[:0] = [top, os.getcwd()]
    if top != folder:
        sys.path.append(folder)
        return importlib.import_module(".".join(names))
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is no module")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def takes_context(function: Any) -> bool:
    """A second parameter with a default, as in `answer(question, top_k=3)`, is the function's own business."""
    import inspect

    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return False
    if len(parameters) < 2:
        return False
    second = parameters[1]
    is_positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return is_positional and (second.default is second.empty or second.name == "context")


async def gather(pieces: AsyncIterator[Any]) -> list[Any]:
    return [piece async for piece in pieces]


class Export:
    """One name of a module that is imported once, and keeps its state."""

    def __init__(self, path: str, name: str) -> None:
        self.module = import_file(os.path.abspath(path))
        self.value: Any = self.module
        for part in name.split("."):
            self.value = getattr(self.value, part, None)
        self.takes_context = callable(self.value) and takes_context(self.value)
        self.loop = SharedLoop()

    def describe(self) -> dict[str, Any]:
        if self.value is not None:
            return {"result": {"isFunction": callable(self.value)}}
        public = {name: item for name, item in vars(self.module).items() if not name.startswith("_")}
        return {"result": {"names": [name for name, item in public.items() if not isinstance(item, types.ModuleType)]}}

    def evaluate(self, order: dict[str, Any]) -> Any:
        if not callable(self.value):
            return self.value
        arguments = [order["args"], order["context"]] if self.takes_context else [order["args"]]
        result = self.loop.settle(self.value(*arguments))
        if not isinstance(result, (Iterator, AsyncIterator)):
            return result
        pieces = list(result) if isinstance(result, Iterator) else self.loop.settle(gather(result))
        # A function that streams its answer yields text, and `None` for an event without any.
        is_text = all(piece is None or isinstance(piece, str) for piece in pieces)
        return "".join(piece or "" for piece in pieces) if is_text else pieces

    def call(self, order: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"result": self.evaluate(order)}
        except Exception as error:  # noqa: BLE001 - any fault of the function is its answer
            return failure(error)


def open_channel() -> BinaryIO:
    name = os.environ.pop("PROMPTMGR_CHANNEL", None)
    channel = open(name or 3, "r+b", buffering=0)  # noqa: SIM115 (it lasts as long as the process)
    os.set_inheritable(channel.fileno(), False)
    return channel


def serve(channel: BinaryIO) -> None:
    module: Module | Export | None = None
    while True:
        line = bytearray()
        while not line.endswith(b"\n"):
            line += channel.read(1 << 16) or sys.exit(0)
        order = json.loads(line)
        try:
            if module is None:
                if not order["network"]:
                    sys.addaudithook(deny_network)
                module = Export(order["module"], order["export"]) if order["export"] else Module(order["module"])
                answer = module.describe()
            else:
                answer = module.call(order)
        except Exception as error:  # noqa: BLE001 - any fault of a handler is its answer
            answer = {**failure(error), "spent": True}
        rest = memoryview(encode(answer) + b"\n")
        os.write(1, END_OF_CALL)
        while rest:
            rest = rest[channel.write(rest) :]


serve(open_channel())
