"""Importing a library that evalkit does not install."""

import importlib
from typing import Any

from evalkit.errors import InputError
from evalkit.models.user_code import users_code


def optional_library(name: str, model: str) -> Any:
    """Import the library that a model needs. If it is missing, say how to install it."""
    with users_code(model, f"importing {name}", f"Check the installation of {name}."):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
            raise missing_library_error(name, model) from None


def missing_library_error(name: str, model: str) -> InputError:
    """The refusal of a model whose library is not installed."""
    problem = f"this model needs {name}, which is not installed."
    return InputError(problem, file=model, fix=f"Run: pip install {name}")
