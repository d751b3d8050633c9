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

from evalkit.models.model import is_users_file, users_code

STAND_IN_NAME = "_evalkit_model"


@contextmanager
def own_import_path() -> Iterator[None]:
    """Afterwards, `sys.path` and the modules that were imported before are as they were."""
    path, modules = sys.path.copy(), sys.modules.copy()
    try:
        yield
    finally:
        sys.path[:] = path
        sys.modules.update(modules)


def import_file(path: str) -> dict[str, Any]:
    """The file's variables. It is run once, and its `__main__` block is not."""
    file = Path(path).resolve()
    arguments, sys.argv = sys.argv, [path]  # a file that parses its command line finds none
    try:
        fix = "It must be importable in evalkit's environment."
        with users_code(path, "running the file", fix):
            return vars(_import(file))
    finally:
        sys.argv = arguments


def _import(file: Path) -> ModuleType:
    tree = ast.parse(file.read_bytes(), file)
    root, packages = _packages_around(file, tree)
    sys.path[:] = [str(root), os.getcwd(), *sys.path, str(file.parent)]
    importlib.invalidate_caches()
    _forget_namesakes([root, Path.cwd(), file.parent], root, packages[:1])
    is_package = file.name == "__init__.py" and bool(packages)
    name = ".".join(packages if is_package else [*packages, file.stem])
    if packages and (is_package or file.stem.isidentifier()):
        sys.modules.pop(name, None)  # measuring changes a model, so it must be a new one
        importlib.import_module(".".join(packages))
        if name in sys.modules:  # the package has imported it
            return sys.modules[name]
    if name in sys.modules or not file.stem.isidentifier() or file.stem == "__main__":
        name = ".".join([*packages, STAND_IN_NAME])
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    # From the source: cached bytecode can miss an edit that was made within the same second.
    exec(compile(tree, file, "exec", dont_inherit=True), vars(module))
    return module


def _packages_around(file: Path, tree: ast.Module) -> tuple[Path, list[str]]:
    """The folder to import from, and the packages between it and the file.

    A folder without `__init__.py` is a package if a relative import reaches it.
    """
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    levels = max((node.level for node in imports), default=0)
    root, packages = file.parent, list[str]()
    while root.name and "." not in root.name:
        if len(packages) >= levels and not (root / "__init__.py").exists():
            break
        root, packages = root.parent, [root.name, *packages]
    return root, packages


def _forget_namesakes(folders: list[Path], root: Path, package: list[str]) -> None:
    """Two models may each have a `layers.py`, and the second must not get the first one's."""
    stale = set()
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if file and top != "__main__" and (top in package or is_users_file(file)):
            places = (folder / entry for folder in folders for entry in (top, f"{top}.py"))
            own = [root / top] if top in package else [p for p in places if p.exists()]
            if own and not any(Path(file).resolve().is_relative_to(p.resolve()) for p in own):
                stale.add(top)
    for name in [name for name in sys.modules if name.partition(".")[0] in stale]:
        del sys.modules[name]
