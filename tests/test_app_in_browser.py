"""The app as `ulam app` serves it, in Chromium."""

import http.client
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from app_server import CHROMIUM, Visitor, browsing, serving

HAS_BROWSER = CHROMIUM is not None and importlib.util.find_spec("playwright") is not None
needs_browser = pytest.mark.skipif(not HAS_BROWSER, reason="Chromium or Playwright is not installed")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / ".streamlit").mkdir()
    (folder / ".streamlit" / "config.toml").write_text("[browser]\ngatherUsageStats = true\n")
    with serving(folder) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with browsing() as browser:
        yield browser


def output_of(script, addition=""):
    text = script.read_text("utf-8") + addition
    command = [sys.executable, "-X", "utf8", "-"]
    return subprocess.run(
        command, input=text, cwd=script.parent, capture_output=True, encoding="utf-8", check=True
    ).stdout


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 200), ({"Host": "localhost:1"}, 200), ({"Host": "other.invalid"}, 403), ({"Origin": "null"}, 403)],
)
def test_only_its_own_pages_are_served(address, headers, status):
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    connection.request("GET", "/", headers=headers)
    assert connection.getresponse().status == status


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="it reads Linux's table of sockets")
def test_it_listens_on_loopback_alone(address):
    port = f":{int(address.rpartition(':')[2]):04X}"
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    assert [row[1] for row in rows if row[1].endswith(port) and row[3] == "0A"] == [f"0100007F{port}"]


@needs_browser
def test_a_formula_is_typed_run_stopped_and_repeated(browser, address, tmp_path):
    from playwright.sync_api import expect

    visitor = Visitor(browser, address)
    page = visitor.page
    visitor.type("Formula", "x^2 * exp(-y) + 0*`$$ \\href{a}{b} ![p](q)`")
    expect(page.locator(".katex")).to_have_count(1)
    expect(page.locator(".katex-error, .stMain img, .stMain a")).to_have_count(0)
    visitor.type("Formula", "x^2 * exp(-y)")
    visitor.click("Run")
    expect(visitor.chart).to_be_visible()
    value = page.get_by_test_id("stMetricValue").inner_text()
    visitor.click("Download")
    assert f"integral = {value}\n" in output_of(visitor.download("Python script", tmp_path))

    visitor.click("Advanced settings")
    visitor.type("Points (evals)", "1e12")
    visitor.click("Run")
    expect(page.get_by_text(re.compile(r"Running: [1-9]"))).to_be_visible()
    visitor.type("to", "2")
    visitor.click("Stop")
    expect(page.get_by_text("The run was stopped")).to_be_visible()
    # The limit that was changed meanwhile is no part of this run, whose answer is 5/e - 5/3.
    assert abs(float(page.get_by_test_id("stMetricValue").inner_text().partition("(")[0]) - 0.1727307) < 1e-3
    assert visitor.elsewhere == []
    visitor.page.close()


@needs_browser
def test_a_file_is_uploaded_fitted_downloaded_and_repeated(browser, address, tmp_path):
    from playwright.sync_api import expect

    rows = [f"{t};{1 + 2 * t + (-1) ** t / 10}".replace(".", ",") for t in range(12)]
    (file := tmp_path / "run 7.csv").write_text("\n".join(["Run 7", "t (s);mass, µg", *rows]), "cp1252")
    visitor = Visitor(browser, address, "fit")
    visitor.click("Upload a file")
    visitor.page.locator("input[type=file]").set_input_files(file)
    expect(visitor.page.get_by_text("The decimal mark is a comma.")).to_be_visible()
    visitor.settle()
    visitor.click("Run")
    expect(visitor.chart).to_be_visible()
    expect(visitor.page.locator('button[aria-label="Download as CSV"]').last).to_have_css("display", "none")
    assert visitor.download("PNG", tmp_path).read_bytes().startswith(b"\x89PNG")

    visitor.click("Download")
    visitor.choose("Table", "Draws")
    draws = pl.read_csv(visitor.download("CSV", tmp_path))
    assert abs(draws["b"].mean() - 2) < 3 * draws["b"].std() < 0.1
    output_of(visitor.download("Python script", tmp_path), "tables['Draws'].write_parquet('again.parquet')")
    assert pl.read_parquet(tmp_path / "again.parquet").equals(draws)
    assert visitor.elsewhere == []
    visitor.page.close()
