"""Every page of the app, through Streamlit's AppTest."""

import ast
import gc
import io
import math
import sys

import polars as pl
import pytest
import python_calamine
from streamlit.testing.v1 import AppTest

import ulam
from ulam.cli import app as command
from ulam.cli import main

sys.path.insert(0, str(command.folder()))

from kit import charts, downloads, jobs, runs
from kit.pages import PAGES

pytestmark = pytest.mark.filterwarnings("ignore::ulam.ReliabilityWarning")

VIEWS = {name: title for pages in PAGES.values() for name, title in pages.items()}
AWKWARD = ["=1+1", "![p](pic.png) $x$ :smile: <b>", '""" + exit(3) + """\\']


class Page:
    def __init__(self, view):
        self.app = AppTest.from_file(command.folder() / "main.py", default_timeout=120).run()
        self.go(view)

    def go(self, view):
        self.title = VIEWS[view]
        self.app.switch_page(f"views/{view}.py")
        self.refresh()

    def refresh(self):
        self.app.run()
        assert not self.app.exception

    def widget(self, label, index=0):
        kinds = ("text_input", "text_area", "number_input", "selectbox", "multiselect", "checkbox", "select_slider")
        kinds += ("button", "button_group", "file_uploader")
        return [widget for kind in kinds for widget in getattr(self.app, kind) if widget.label == label][index]

    def set(self, label, value, index=0):
        self.widget(label, index).set_value(value)
        self.refresh()

    def paste(self, text):
        self.set("Where the table comes from", "Paste a table")
        self.set("The table", text)

    @property
    def runs(self):
        return self.app.session_state["visit"].runs(self.title)

    def run(self):
        self.set("Run", True)
        return self.finish()

    def finish(self):
        assert self.runs[-1].finished.wait(60)
        self.refresh()
        return self.runs[-1]

    def open_tab(self, name):
        key = f"{self.title}/tab/{'/'.join(tab.label for tab in self.app.tabs)}"
        self.app.session_state[key] = name
        self.refresh()

    @property
    def messages(self):
        return "\n".join(element.value for element in [*self.app.code, *self.app.text])


def repeated(run):
    names = {}
    exec(run.script(), names)
    return names


def estimate(run, name):
    row = run.result.summary(name).row(0, named=True)
    return row["mean"], row["sd"]


@pytest.mark.parametrize("view", VIEWS)
def test_every_example_runs_and_its_script_repeats_it(view):
    page, menu = Page(view), "Lesson" if view == "learn" else "Example"
    for number, example in enumerate(page.widget(menu).options):
        if view == "planets" and number:
            break
        page.set(menu, example)
        if view != "learn":
            page.set("Seed", 1)
        run = page.finish() if view == "learn" else page.run()
        assert run.failure is None
        assert view == "learn" or bool(page.app.success) == run.result.reliable == (example != "One that diverges")
        assert page.app.tabs[0].get("vega_lite_chart")
        if number == 0 or view in ("fit", "integrate"):
            assert repeated(run)["result"].to_polars().equals(run.result.to_polars())
        for tab in [tab.label for tab in page.app.tabs][1:] if number == 0 else ():
            page.open_tab(tab)
            assert page.app.get("download_button" if tab == "Download" else "vega_lite_chart")
        page.open_tab(page.app.tabs[0].label)


def test_a_typed_formula_gets_its_rows_in_any_order():
    page = Page("integrate")
    page.set("Formula", "k * r * tau")
    page.set("` k `", "is fixed")
    page.set("at", "2*pi")
    page.set("to", "tau", 0)
    result = page.run().result
    assert result.variables == ["tau", "r"]
    assert abs(result.mean - math.pi / 4) < 5 * result.sdev
    assert r"\int_{0}^{1}\int_{0}^{\tau}" in page.app.latex[0].value


@pytest.mark.parametrize(("formula", "exact"), [("exp(1j*pi*x)", 2j / math.pi), ("x[0] * x[2]", 0.25)])
def test_complex_values_and_vectors_need_no_settings(formula, exact):
    page = Page("integrate")
    page.set("Formula", formula)
    result = page.run().result
    assert abs(result.mean - exact) < 5 * abs(result.sdev)


def test_dates_serve_as_times():
    page = Page("level_shifts")
    page.paste("day,v\n" + "\n".join(f"{2000 + n}-07-01,{5 * (n > 14) + math.sin(n * n) / 3}" for n in range(30)))
    run = page.run()
    assert 2014.5 < estimate(run, "position[0]")[0] < 2015.5
    assert repeated(run)["result"].to_polars().equals(run.result.to_polars())


def test_methods_and_earlier_runs_are_compared():
    page = Page("integrate")
    page.run()
    page.run()
    page.open_tab("Compare")
    assert list(page.app.dataframe[0].value["run"]) == ["Run 1", "Run 2"]
    page.set("Compare the methods side by side", True)
    page.run()
    assert list(page.app.dataframe[0].value["run"]) == ["auto", "plain", "sobol", "vegas", "vegas+"]


@pytest.mark.parametrize(
    ("label", "value", "message"),
    [
        ("Formula", "2x", "2*x"),
        ("Formula", "open('x')()", "missing"),
        ("to", "y", "circle"),
        ("Points (evals)", "1e15", "at most"),
    ],
)
def test_a_faulty_form_says_why_and_cannot_be_run(label, value, message):
    page = Page("integrate")
    page.set(label, value)
    assert message in page.messages
    assert page.widget("Run").disabled


def test_a_failed_run_says_why_and_the_earlier_one_stays():
    page = Page("integrate")
    first = page.run()
    page.set("Formula", "log(x - 0.5)")
    assert "x = " in page.run().failure in page.messages
    assert page.runs[0] is first
    assert page.app.metric


def test_widgets_and_other_pages_neither_lose_nor_repeat_a_run():
    page = Page("integrate")
    page.set("Formula", "x^2")
    run = page.run()
    page.set("to", "2")
    page.go("ising")
    page.go("integrate")
    assert page.runs == [run]
    assert page.widget("Formula").value == "x^2"
    assert page.app.metric[0].value == ulam.notation.with_error(run.result.mean, run.result.sdev)


def endless(page):
    page.set("Points (evals)", "1e12")
    page.set("Run", True)
    assert page.app.get("progress")
    return page.runs[-1]


def test_stop_keeps_what_is_done_and_visitors_are_apart():
    first, second = Page("integrate"), Page("integrate")
    long_run = endless(first)
    try:
        assert second.runs == []
        assert second.run().result.reliable
        assert not long_run.finished.is_set()
    finally:
        first.set("Stop", True)
    assert first.finish().was_stopped
    assert "stopped" in first.messages
    assert abs(long_run.result.mean - 0.119905871) < 5 * long_run.result.sdev


def test_a_forgotten_visit_stops_its_runs():
    visit = runs.Visit()
    steps = {"result": jobs.call("ulam.integrate", "x", {"x": (0, 1)}, evals=1e12)}
    visit.start("page", jobs.Job("endless", steps, {}, {}))
    (run,) = visit.runs("page")
    del visit
    gc.collect()
    assert run.finished.wait(60)


def test_the_script_of_a_stopped_chain_gives_the_same_draws():
    page = Page("fit")
    page.set("Draws in each chain", 100_000)
    page.set("Thin", 50)
    page.set("Run", True)
    while page.runs[-1].progress < 0.001:
        assert not page.runs[-1].finished.wait(0.02)
    page.set("Stop", True)
    run = page.finish()
    assert run.was_stopped
    assert repeated(run)["result"].to_polars().equals(run.result.to_polars())


def test_too_many_draws_are_refused():
    page = Page("fit")
    page.set("Draws in each chain", 1_000_000)
    page.set("Chains", 32)
    assert "limit" in page.run().failure


def test_an_uploaded_file_is_previewed_mended_and_fitted():
    rows = [f"{x};{'n.d.' if x == 4 else str(1 + 2 * x + (-1) ** x / 10).replace('.', ',')}" for x in range(12)]
    page = Page("fit")
    page.set("Where the table comes from", "Upload a file")
    content = "\r\n".join(["Run 7", "t (s);mass, µg", *rows]).encode("cp1252")
    page.set("A text table, a workbook or Parquet", ("run 7.csv", content, "text/csv"))
    assert "row 7 of column 'mass, µg', 'n.d.'" in page.messages
    page.set("Missing values are marked", "n.d.")
    assert "The decimal mark is a comma." in page.messages
    assert "1 of the 12 rows" in page.app.info[0].value
    run = page.run()
    mean, sd = estimate(run, "b")
    assert abs(mean - 2) < 3 * sd < 0.1
    assert repeated(run)["result"].to_polars().equals(run.result.to_polars())

    page.set("Edit this text", True)
    page.set("The model", page.widget("The model").value.replace("b ~ flat()", "b ~ normal(5, 0.001)"))
    assert estimate(page.run(), "b")[0] > 4.9


@pytest.mark.parametrize(("name", "form"), list(zip(AWKWARD, ["Groups", "Groups", "Regression"], strict=True)))
def test_names_and_cells_stay_text(name, form):
    table = pl.DataFrame({name: ["=A1", "@b **c**"] * 6, f"{name} 2": [n % 2 + math.sin(n) / 9 for n in range(12)]})
    page = Page("fit")
    page.paste(table.write_csv())
    page.set("The form of the model", form)
    if form == "Regression":
        page.set("from", [name])
    run = page.run()
    assert repeated(run)["result"].to_polars().equals(run.result.to_polars())
    assert "exit" not in {node.id for node in ast.walk(ast.parse(run.script())) if isinstance(node, ast.Name)}
    kinds = ("markdown", "caption", "info", "success", "warning", "error", "latex")
    assert not [
        each for kind in kinds for each in getattr(page.app, kind) if name in each.value or "**c**" in each.value
    ]
    assert page.app.get("vega_lite_chart")


def test_downloads_keep_small_numbers_and_hold_no_formula():
    texts = ["=1+1", "{=A1}", "@a", "-x", "http://127.0.0.1/"]
    table = pl.DataFrame({"=name": texts, "K": [1.2345678901234e-19, -2.5, 0.1, 3.0, 4.0], "k": [1, 2, 3, 4, -5]})
    assert pl.read_parquet(downloads.as_parquet(table)).equals(table)
    csv = pl.read_csv(downloads.as_csv(table))
    assert csv["'=name"].to_list() == ["'=1+1", "{=A1}", "'@a", "'-x", texts[-1]]
    assert csv.drop("'=name").equals(table.drop("=name"))
    # A formula would read back as its value.
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(downloads.as_excel(table)))
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python() == [table.columns, *map(list, table.rows())]


def test_a_chart_is_saved_as_a_picture():
    spec = charts.specification(ulam.integrate("x", {"x": (0, 1)}).plot("map"))
    assert charts.rendered(spec, "pdf").startswith(b"%PDF")
    assert "density of points" in charts.rendered(spec, "svg")


def test_a_long_table_is_read_from_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "long.csv").write_bytes(content := b"x\n" + b"1.5\n" * 100_000)
    steps = {"file": jobs.Saved("../long.csv", content), "result": jobs.call("ulam.read_table", jobs.Ref("file"))}
    script, names = jobs.script(jobs.Job("", steps, {}, {}), 1), {}
    exec(script, names)
    assert len(script) < 1000
    assert names["result"].height == 100_000


def test_a_missing_extra_gets_its_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    assert main(["app"]) == 2
    assert "[app]" in capsys.readouterr().err
