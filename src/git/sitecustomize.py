"""Keeps a Python process of the base on the base's own code, and notes where that fails.

Python imports this file at start-up, once the `.pth` files of editable installs have done their work. `watch.rs`
writes it, beside a list of the work tree, the base's copy and the changed files.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

# Importing `typing` would slow down the start of every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

HOOKS = os.path.dirname(os.path.abspath(__file__))
NOTES = os.environ.get("PROMPTMGR_REACHED")

with open(os.path.join(HOOKS, "paths"), "rb") as listing:
    WORK_TREE, COPY, *changed_paths = map(os.fsdecode, listing.read().split(b"\0"))
CHANGED = frozenset(changed_paths)

noted: set[str] = set()
# The folders of the copy that stand in for those of an editable install.
twins: set[str] = set()


def lies_in(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(os.path.join(folder, ""))


def in_work_tree(path: str) -> str | None:
    """The real path of a file that is today's and not the base's."""
    real = os.path.realpath(path)
    return real if lies_in(real, WORK_TREE) and not lies_in(real, COPY) else None


def twin_of(path: str) -> str | None:
    """The base's own version of a file or folder in the work tree."""
    real = in_work_tree(path)
    if real is None:
        return None
    twin = COPY + real[len(WORK_TREE) :]
    return twin if os.path.exists(twin) and in_work_tree(twin) is None else None


def is_changed(real: str) -> bool:
    """Git names a changed submodule, and not its files."""
    while len(real) > len(WORK_TREE):
        if real in CHANGED:
            return True
        real = os.path.dirname(real)
    return False


def relocate(folders: Sequence[str]) -> list[str]:
    """Each folder after its twin. The original stays, since only it has what git ignores."""
    relocated = []
    for folder in folders:
        twin = twin_of(folder) if os.path.isabs(folder) else None
        if twin:
            twins.add(twin)
            relocated.append(twin)
        relocated.append(folder)
    return relocated


class BaseFinder:
    """Lets the other finders look for a module, and swaps one in the work tree for the base's own."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not cls and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None and path:
            # The compiled and generated modules of an editable install lie only in the work tree.
            editable = [folder for folder in path if any(lies_in(folder, twin) for twin in twins)]
            spec = PathFinder.find_spec(name, [WORK_TREE + folder[len(COPY) :] for folder in editable])
        return spec and cls.own_version(spec)

    @staticmethod
    def own_version(spec: ModuleSpec) -> ModuleSpec | None:
        folders = spec.submodule_search_locations
        if not (spec.has_location and spec.origin):
            if folders and any(map(twin_of, folders)):
                spec.submodule_search_locations = relocate(list(folders))
            return spec
        real = in_work_tree(spec.origin)
        twin = real and twin_of(real)
        if real and twin:
            if folders:
                twins.add(os.path.dirname(twin))
            return spec_from_file_location(spec.name, twin)
        if real and is_changed(real):
            return own_version_of_added(spec.name, real)
        return spec


def own_version_of_added(name: str, real: str) -> ModuleSpec:
    """The base lacks this file, but may have the module in another form, as before it became a package."""
    module = os.path.dirname(real) if os.path.basename(real) == "__init__.py" else real
    folder = twin_of(os.path.dirname(module))
    spec = PathFinder.find_spec(name, [folder]) if folder else None
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return spec


def note(path: object) -> None:
    if not isinstance(path, (str, bytes, os.PathLike)) or "\0" in os.fsdecode(path):
        return
    real = in_work_tree(os.fsdecode(path))
    if NOTES and real and real not in noted and is_changed(real) and not os.path.isdir(real):
        noted.add(real)
        with open(NOTES, "ab") as notes:
            notes.write(os.fsencode(real) + b"\0")


def note_command(words: Any) -> None:
    """Another kind of program has no hook, so the files that it is handed count as read."""
    for word in [words] if isinstance(words, (str, bytes, os.PathLike)) else words:
        note(word)
        for part in os.fsdecode(word).split()[:100]:
            note(part.strip("\"'"))


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not arguments[2] & os.O_WRONLY:
        note(arguments[0])
    elif event == "exec":
        # A module whose compiled form is cached never opens its source.
        note(getattr(arguments[0], "co_filename", None))
    elif event in ("sqlite3.connect", "os.system"):
        note_command(arguments[0])
    elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
        note_command(arguments[1])


def run_hidden_sitecustomize() -> None:
    """This file stands before the environment's own of the same name."""
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HOOKS]
sys.addaudithook(audit)
try:
    run_hidden_sitecustomize()
finally:
    sys.path[:] = relocate(sys.path)
    sys.meta_path.insert(0, BaseFinder)
