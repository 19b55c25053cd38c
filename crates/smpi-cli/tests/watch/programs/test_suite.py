"""Tests of suite.c, which has been built as `app`."""

import os
import subprocess

import pytest


def launch(ranks: int, *command: str) -> subprocess.CompletedProcess[str]:
    words = [os.environ["MPIEXEC"], "-n", str(ranks), *command]
    return subprocess.run(words, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("ranks", [1, 2])
def test_leak(ranks: int) -> None:
    ended = launch(ranks, "./app", "leak", "3")
    assert (ended.returncode, ended.stdout) == (0, "ran leak\n")
    assert "smpi" not in ended.stderr


def test_abort() -> None:
    assert launch(1, "./app", "abort").returncode == 7


def test_without_mpi() -> None:
    assert launch(2, "echo", "hello").stdout == "hello\nhello\n"
