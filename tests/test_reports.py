import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import flowiid as command

import flowiid

ODD = "<b>=1+1_&%"


@pytest.fixture(scope="module")
def site(mit, tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    methods = {ODD: "constant-shading", "=$x^2$|": "constant-albedo", "retinex": "retinex-color"}
    flowiid.bench("mit-barron", mit, methods, root / "results/barron")
    flowiid.bench("mit-grosse", mit, {ODD: "constant-shading"}, root / "results/grosse")
    command("report", root / "results", "--out", root / "site")
    return root / "site"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        problems = []
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        page.on("requestfailed", lambda request: problems.append(request.url))
        yield page
        assert not problems


def test_names_stay_text_in_every_export(site):
    assert pd.read_csv(site / "tables/mit-barron.csv")["Method"].tolist() == ["retinex", ODD, "'=$x^2$|"]
    assert ",'=$x^2$|," in (site.parent / "results/barron/scores.csv").read_text()
    markdown, latex = ((site / f"tables/mit-barron.{suffix}").read_text() for suffix in ("md", "tex"))
    assert r"| \<b\>=1+1\_\&% |" in markdown
    assert r"| =\$x^2\$\| |" in markdown
    assert r"\textless{}b\textgreater{}=1+1\_\&\% & " in latex
    assert "&lt;b&gt;=1+1_&amp;%" in (site / "time-mit-barron.svg").read_text()


def test_quoted_figures_are_marked_and_unranked(site):
    table = pd.read_csv(site / "tables/paper-table-1.csv").set_index("Method")
    assert table.loc["FlowIID", ["Albedo LMSE", "Origin"]].tolist() == [0.0043, "Quoted from FlowIID paper"]
    assert "Rank" not in table
    assert len(list(site.glob("tables/paper-table-*.tex"))) == 6


def test_the_leaderboard_sorts_in_a_browser(site, page):
    page.goto((site / "index.html").as_uri())
    names = page.locator("#table-mit-barron .method")
    assert names.all_inner_texts() == ["retinex", ODD, "=$x^2$|"]
    assert page.locator("b").count() == 0
    for _ in range(2):
        page.locator("#table-mit-barron .labels th").nth(2).click()
    values = [
        float(cell.get_attribute("data-value"))
        for cell in page.locator("#table-mit-barron tbody td:nth-child(3)").all()
    ]
    assert values == sorted(values, reverse=True)
    assert page.locator("#table-mit-protocols .groups th").all_inner_texts() == ["mit-barron", "mit-grosse"]


def test_the_gallery_is_worst_first_and_its_slider_follows(site, page):
    page.goto((site / "gallery-mit-barron.html").as_uri())
    scores = [float(text) for text in page.locator(".scene h2 small").all_inner_texts()]
    assert len(scores) == 10
    assert scores == sorted(scores, reverse=True)
    page.select_option("#right", label="truth")
    page.select_option("#layer", "shading")
    scene = page.locator(".scene").first
    assert (
        scene.locator(".slider .right")
        .get_attribute("src")
        .endswith(scene.locator("[data-layer=shading]").first.get_attribute("src"))
    )
    scene.locator("input").fill("20")
    assert "20%" in scene.locator(".slider").get_attribute("style")


def test_compare_names_the_winner_and_the_scenes(site, capsys):
    results = site.parent / "results/barron"
    comparison = flowiid.compare(results, "retinex", "=$x^2$|")
    row = comparison.metrics.set_index(["component", "metric"]).loc["albedo", "lmse"]
    assert row.a_better + row.b_better == 10
    assert row.p >= 2 / 2**10
    assert (row.winner == "a") == (row.p_holm < 0.05)
    assert set(flowiid.compare(results, ODD, ODD).metrics["p"]) == {1}
    command("compare", "retinex", ODD, "--results", results, "--out", "scenes.csv")
    assert f"B is {ODD}" in capsys.readouterr().out
    assert len(pd.read_csv("scenes.csv")) == 7 * 10


def test_a_report_never_replaces_other_files(site):
    Path("thesis").mkdir()
    Path("thesis/index.html").write_text("mine")
    with pytest.raises(flowiid.FlowIIDError, match="did not write"):
        flowiid.report(site.parent / "results", "thesis")
    assert Path("thesis/index.html").read_text() == "mine"
