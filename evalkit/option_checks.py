"""Checks of options that several commands take. `--help` loads this, so it needs no NumPy."""

from evalkit.errors import InputError


def check_beta(beta: float) -> None:
    if not 0 < beta < 1e100:
        raise InputError(f"--beta is {beta:g}.", fix="Give a positive number: 2 favours recall.")
