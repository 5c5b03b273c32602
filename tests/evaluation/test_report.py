import base64
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from simulated_scores import recordings, scores

from supervox.evaluation import plots
from supervox.evaluation.comparison import compare
from supervox.evaluation.figures import figures, render, save_figures
from supervox.evaluation.report import write_report

SCRIPT = "<script>alert(1)</script>"
NAMES = [SCRIPT, r"_$\bad$"]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    listed = [replace(r, speaker=SCRIPT + r.speaker) for r in recordings()]
    tables = {name: scores(seed=seed) for seed, name in enumerate(NAMES)}
    path = tmp_path_factory.mktemp("report") / "report.html"
    comparison = compare(tables, recordings=listed, llr=True, resamples=50)
    drawn = figures(comparison) | {SCRIPT: Figure()}
    extras = {
        "pictures": {name: render(drawn[name]) for name in drawn},
        "captions": {SCRIPT: SCRIPT},
    }
    write_report(path, comparison, title=SCRIPT, notes=[SCRIPT], **extras)
    return path


def test_users_text_stays_text_in_the_page_and_its_plots(page):
    html = page.read_text("utf-8")
    assert "<script" not in html
    assert "&lt;script&gt;alert(1)&lt;/script&gt;s" in html
    assert "://" not in html
    det = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]+)', html)[1]))
    assert set(NAMES) <= {text.strip("\N{ZERO WIDTH SPACE}") for text in det.itertext()}


def test_a_browser_shows_every_plot_on_a_narrow_screen(page):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=[*quiet, "--no-first-run"])
        tab = browser.new_page(viewport={"width": 360, "height": 700})
        tab.goto(page.as_uri())
        assert tab.inner_text("h1") == SCRIPT
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[0, 0, 0, 0], [3, 2, 1, 0], [0, 1, 2, 3], [1, 2, 1.5, -1e30]])
def test_degenerate_scores_still_make_a_page(tmp_path, values):
    table = pl.DataFrame({"score": np.array(values, float), "label": [True, True, False, False]})
    write_report(tmp_path / "report.html", compare({"a": table}, llr=True))
    assert "has no trial ids" in (tmp_path / "report.html").read_text("utf-8")


def test_figures_are_saved_and_repeatable(tmp_path):
    comparison = compare({"a": scores()})
    save_figures(figures(comparison), tmp_path)
    saved = sorted(path.name for path in tmp_path.iterdir())
    assert saved == ["det.pdf", "det.svg", "scores-1.pdf", "scores-1.svg"]
    assert (tmp_path / "det.svg").read_bytes() == render(figures(comparison)["det"])


def test_plots_draw_the_error_rates():
    trials = [1, 3, 0, 2], [1, 1, 0, 0]
    det, tippett, bayes = Figure().subplots(3)
    plots.plot_det(det, *trials, label="a")
    plots.plot_tippett(tippett, *trials)
    plots.plot_bayes_error(bayes, *trials)
    [curve], _ = det.get_legend_handles_labels()
    corners = [[1, 0], [0.5, 0], [0.5, 0.5], [0, 0.5], [0, 1]]
    assert curve.get_xydata() == pytest.approx(np.array(corners), abs=1e-6)
    at_half = [np.interp(0.5 / np.log(10), *line.get_data()) for line in tippett.lines[:2]]
    assert at_half == [0, 50]
    actual, least = (np.interp(-2.5, *line.get_data()) for line in bayes.lines[:2])
    assert (actual, least) == pytest.approx((0.5, 0.5))
