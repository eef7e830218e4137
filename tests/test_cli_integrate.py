"""The command `ulam integrate`."""

import math
import subprocess
import sys

import gvar
import polars as pl
import pytest

import ulam
from ulam.cli import main


@pytest.mark.parametrize(
    ("words", "exact"),
    [
        (["sin(x*y)", "x=0:1", "y=0:x", "--rtol", "1e-5"], 0.119905871000282),
        (["-log(x)*a", "x=0:1", "a=2*pi"], 2 * math.pi),
        (["--evals", "1e5", "exp(-x^2/s)", "x=-inf:inf", "w=2", "s=w^2", "--method", "vegas+"], 2 * math.pi**0.5),
        (["sum(c*x)", "x[3]=0:1", "c=[1, 2, 3, 4][0:3]"], 3),
    ],
)
def test_integrals(words, exact, capsys):
    assert main(["integrate", *words, "--seed", "0"]) == 0
    value = gvar.gvar(capsys.readouterr().out.splitlines()[0].removeprefix("integral = "))
    assert abs(value.mean - exact) < 4 * value.sdev


def test_the_table_holds_the_numbers_of_the_library(tmp_path):
    command = [
        sys.executable,
        "-m",
        "ulam",
        "integrate",
        "x^2",
        "x=0:1",
        "--seed",
        "7",
        "--iterations",
        "--out",
        "t.csv",
    ]
    assert "chi2/dof" in subprocess.check_output(command, cwd=tmp_path, text=True)
    assert pl.read_csv(tmp_path / "t.csv")["average"][-1] == ulam.integrate("x^2", {"x": (0, 1)}, seed=7).mean


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["1/x", "x=0:1"], 3, "NOT RELIABLE"),
        (["2x", "x=0:1"], 2, "2*x"),
        (["log(x)", "x=-1:1"], 2, "is nan at x = -"),
        (["x", "x"], 2, "name=lower:upper"),
        (["x", "x=1"], 2, "No variable has limits"),
        (["x", "x=0:1", "x=0:2"], 2, "given twice"),
        (["x", "x[99999999]=0:1"], 2, "length of x"),
        (["x", "x=0:1", "--out", "no/such/folder.csv"], 2, "folder.csv"),
    ],
)
def test_trouble(words, status, message, capsys):
    assert main(["integrate", *words]) == status
    assert message in "".join(capsys.readouterr())
