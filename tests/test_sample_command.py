"""The command `ulam sample`."""

import polars as pl
import pytest

import ulam
from ulam.cli import main

TEXT = "mu ~ normal(0, 10)\ny ~ normal(mu + x, 1)\n"
DATA = {"x": [0.0, 1.0, 2.0], "y": [1.5, 2.0, 3.5]}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.txt").write_text(TEXT, "utf-8-sig")

    def run(name, content, *options):
        (tmp_path / name).write_bytes(content)
        return main(["sample", "model.txt", "--data", name, "--seed", "1", *options])

    return run


def test_every_format_gives_the_draws_that_python_does(run, tmp_path, capsys):
    pl.DataFrame(DATA).write_parquet(tmp_path / "made.parquet")
    expected = ulam.sample(ulam.Model(TEXT, data=DATA), seed=1)
    files = {
        "a.csv": b"x,y\n0,1.5\n1,2\n2,3.5\n",
        "excel.CSV": b'\xef\xbb\xbfx,"y"\r\n0,1.5\r\n1,2\r\n2,3.5\r\n',
        "german.csv": "Messung 7\nx;y\n0;1,5\n1;2\n2;3,5\n".encode("utf-16"),
        "spaced.dat": b"# x  y\n0  1.5\n1  2\n2  3.5\n",
        "a.json": b'{"x": [0, 1, 2], "y": [1.5, 2, 3.5]}',
        "a.parquet": (tmp_path / "made.parquet").read_bytes(),
    }
    for name, content in files.items():
        assert run(name, content, "--out", "draws.parquet") == 0
        assert pl.read_parquet("draws.parquet").equals(expected.to_polars())
        assert capsys.readouterr().out == f"{expected}\n"


@pytest.mark.parametrize(
    "content",
    [
        b"0,1\n1,2\n",
        b"x,y\n0,1\n1,n.d.\n2,3\n",
        b"x;y\n0;1,500\n1;2,500\n",
        b"x,y\n0,1,5\n1,2,5\n",
        b"x,y\n",
        b"",
    ],
)
def test_a_file_that_would_be_misread_is_refused(run, content, capsys):
    assert run("a.csv", content) == 2
    assert capsys.readouterr().err.startswith("ulam: ")


def test_options_settle_a_table_and_doubts_are_shown(run, capsys):
    assert run("a.csv", b"x;y\n0;1,500\n1;2,000\n2;3,500\n\nby hand\n", "--decimal", ",") == 0
    shown = capsys.readouterr()
    assert shown.out == f"{ulam.sample(ulam.Model(TEXT, data=DATA), seed=1)}\n"
    assert "Row 6 was skipped" in shown.err


@pytest.mark.parametrize("out", ["draws.txt", "missing/draws.csv", "a.csv"])
def test_a_bad_output_is_refused_before_the_run(run, out, capsys, tmp_path):
    assert run("a.csv", b"x,y\n0,1\n", "--out", out) == 2
    assert capsys.readouterr().out == ""
    assert (tmp_path / "a.csv").read_bytes() == b"x,y\n0,1\n"


def test_the_exit_status_carries_the_verdict(run):
    assert run("a.csv", b"x,y\n0,1\n", "--draws", "10") == 3
