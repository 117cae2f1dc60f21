import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import flowiid as command

import flowiid
from flowiid.common.listing import File
from flowiid.data.sources import mit
from flowiid.imaging.io import write_image

ODD = "<b>=1+1_&%"


def write_objects(root):
    """Rendered stand-ins in MIT's layout: patches of paint, under smooth light of another direction each."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:48, :48] / 48
    for name in mit.TRAIN + mit.TEST:
        albedo = rng.uniform(0.1, 0.9, (6, 6, 3)).repeat(8, axis=0).repeat(8, axis=1).astype(np.float32)
        shading = (0.6 + 0.15 * np.sin(rng.uniform(2, 5) * x + rng.uniform(2, 5) * y))[..., None].astype(np.float32)
        layers = {"diffuse": albedo * shading, "reflectance": albedo, "shading": shading, "mask": np.ones_like(shading)}
        for stem, layer in layers.items():
            write_image(root / name / f"{stem}.png", layer, "linear")
    return root


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    data = write_objects(root / "objects")
    methods = {ODD: "constant-shading", "=$x^2$|": "constant-albedo", "retinex": "retinex-color"}
    flowiid.bench("mit-barron", data, methods, root / "results/barron")
    flowiid.bench("mit-grosse", data, {ODD: "constant-shading"}, root / "results/grosse")
    command("report", root / "results", "--out", root / "site")
    return root / "site"


@pytest.fixture(scope="module")
def graded(site):
    """Methods that are the truth with more and more noise, under a protocol with a metric of each direction."""
    root, rng = site.parent, np.random.default_rng(1)
    for name, spread in {"bad": 0.3, "good": 0.03, "fair": 0.1}.items():
        for scene in mit.TEST:
            truth = flowiid.read_image(File.at(root / "objects" / scene / "reflectance.png"), "linear")
            write_image(root / name / f"{scene}_albedo.npy", truth * np.exp(rng.normal(0, spread, truth.shape)))
    results = {}
    for first, second in (("ssim", "rmse"), ("rmse", "ssim")):
        (protocol := root / f"{first}.yaml").write_text(
            f"name: by-{first}\nsource: mit\nsamples: {{scenes: {list(mit.TEST)}, views: ['']}}\n"
            f"metrics: {{{first}: {{definition: {first}}}, {second}: {{definition: {second}}}}}"
        )
        methods = {name: root / name for name in ("bad", "good", "fair")}
        results[first] = flowiid.bench(protocol, root / "objects", methods, root / f"by-{first}")
    return results


@pytest.mark.parametrize("metric", ["ssim", "rmse"])
def test_the_least_noise_ranks_first_whichever_way_a_metric_points(graded, metric):
    flowiid.report(graded[metric], "site")
    table = pd.read_csv(f"site/tables/by-{metric}.csv")
    assert table[["Rank", "Method"]].to_numpy().tolist() == [[1, "good"], [2, "fair"], [3, "bad"]]
    markdown = Path(f"site/tables/by-{metric}.md").read_text()
    assert "Albedo SSIM ↑" in markdown
    assert "RMSE ↑" not in markdown
    assert [line.count("**") for line in markdown.splitlines() if line.startswith("| ")][2:] == [4, 0, 0]
    assert "Albedo SSIM ↑" in Path("site/tables/paper-table-2.md").read_text()


def test_compare_names_the_winner_under_both_directions(graded, capsys):
    for a, b, winner, won in (("good", "bad", "a", 10), ("bad", "good", "b", 0)):
        comparison = flowiid.compare(graded["ssim"], a, b)
        assert comparison.metrics[["winner", "a_better", "p"]].to_numpy().tolist() == [[winner, won, 2 / 2**10]] * 2
        assert comparison.metrics["p_holm"].tolist() == [4 / 2**10] * 2
        assert set(comparison.scenes["better"]) == {winner}
        command("compare", a, b, "--results", graded["ssim"].folder)
        assert re.findall(r"\w is better", capsys.readouterr().out) == [f"{winner.upper()} is better"] * 2
    losses = comparison.scenes.query("metric == 'rmse'").eval("a - b").tolist()
    assert losses == sorted(losses, reverse=True)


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


def test_the_site_shows_each_interval_as_the_summary_has_it(graded):
    page = flowiid.report(graded["rmse"], "site").read_text()
    for row in graded["rmse"].summary.itertuples():
        assert f"{row.value:.4f}<small>{row.low:.4f}–{row.high:.4f}</small>" in page
