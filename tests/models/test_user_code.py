"""Telling the user's files from evalkit's, and tracing a model's error to its line."""

import evalkit
from commands import SAMPLES, refusal
from evalkit.models.user_code import is_users_file


def test_a_file_beside_the_package_is_the_users():
    assert is_users_file(str((SAMPLES / "model.py").resolve()))
    assert not is_users_file(evalkit.__file__)


def test_an_error_in_a_file_beside_the_package_names_its_line():
    assert "model.py, line " in refusal("speed", SAMPLES / "model.py", "--input-shape", "1,4")
