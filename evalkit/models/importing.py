"""Running a model's file as Python would import it."""

import ast
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from evalkit.models.user_code import is_users_file, users_code

STAND_IN_NAME = "_evalkit_model"  # for a file whose name is taken, or cannot be a module's


@contextmanager
def restoring_imports() -> Iterator[None]:
    """After the block, put back `sys.path` and every module that was imported before it."""
    path = sys.path.copy()
    modules = sys.modules.copy()
    try:
        yield
    finally:
        sys.path[:] = path
        sys.modules.update(modules)


def import_file(path: str) -> dict[str, Any]:
    """Run a Python file once, without its `__main__` block, and return its variables."""
    file = Path(path).resolve()
    command_line = sys.argv
    sys.argv = [path]  # a file that parses its command line must not see evalkit's
    try:
        fix = "It must be importable in evalkit's environment."
        with users_code(path, "running the file", fix):
            return vars(_import(file))
    finally:
        sys.argv = command_line


def _import(file: Path) -> ModuleType:
    tree = ast.parse(file.read_bytes(), file)
    root, packages = _packages_around(file, tree)
    sys.path[:] = [str(root), os.getcwd(), *sys.path, str(file.parent)]
    importlib.invalidate_caches()
    top_package = packages[0] if packages else None
    _forget_namesakes([root, Path.cwd(), file.parent], root, top_package)

    package_name = ".".join(packages)
    if packages and file.name == "__init__.py":
        name = package_name
    else:
        name = ".".join([*packages, file.stem])
    if packages and file.stem.isidentifier():
        sys.modules.pop(name, None)  # an earlier run may have moved or cast its model
        importlib.import_module(package_name)
        if name in sys.modules:  # the package has imported the file
            return sys.modules[name]
    if name in sys.modules or not file.stem.isidentifier() or file.stem == "__main__":
        name = ".".join([*packages, STAND_IN_NAME])
    return _run_as_module(name, file, tree)


def _run_as_module(name: str, file: Path, tree: ast.Module) -> ModuleType:
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    # The loader would use cached bytecode, which can miss an edit made within the same second.
    exec(compile(tree, file, "exec", dont_inherit=True), vars(module))
    return module


def _packages_around(file: Path, tree: ast.Module) -> tuple[Path, list[str]]:
    """The folder to import from, and the packages between it and the file, outermost first.

    A folder without `__init__.py` is a package if a relative import reaches it.
    """
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    levels_reached = max((node.level for node in imports), default=0)
    root = file.parent
    packages: list[str] = []
    while root.name and "." not in root.name:
        if len(packages) >= levels_reached and not (root / "__init__.py").exists():
            break
        packages.insert(0, root.name)
        root = root.parent
    return root, packages


def _forget_namesakes(folders: list[Path], root: Path, top_package: str | None) -> None:
    """Forget the imported modules that have the name of another one in these folders.

    Two models may each have a `layers.py`, and the second must not get the first one's.
    """
    stale = set()
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if not file or top == "__main__":
            continue
        if top == top_package:
            places = [root / top]
        elif is_users_file(file):
            places = _places_of(top, folders)
        else:
            continue
        if places and not any(_is_inside(Path(file), place) for place in places):
            stale.add(top)
    for name in list(sys.modules):
        if name.partition(".")[0] in stale:
            del sys.modules[name]


def _places_of(name: str, folders: list[Path]) -> list[Path]:
    """The packages and modules of this name that the folders hold."""
    candidates = [folder / entry for folder in folders for entry in (name, f"{name}.py")]
    return [path for path in candidates if path.exists()]


def _is_inside(file: Path, place: Path) -> bool:
    return file.resolve().is_relative_to(place.resolve())
