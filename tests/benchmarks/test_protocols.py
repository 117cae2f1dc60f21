import json
import shutil
from pathlib import Path

import layouts
import numpy as np
import pytest
from helpers import flowiid as command

import flowiid
from flowiid import FlowIIDError
from flowiid.benchmarks.protocol import PROTOCOLS, load_protocol
from flowiid.benchmarks.selection import select
from flowiid.data.sources import SOURCES
from flowiid.imaging.io import write_codes, write_image


@pytest.fixture(scope="module")
def names(shared):
    return [Path(line).stem for line in (shared / "data/lists/arap-luo-images.txt").read_text().split()]


@pytest.fixture(scope="module")
def arap(names, tmp_path_factory):
    return layouts.arap(tmp_path_factory.mktemp("arap"), names)


def chosen(name, data, **options):
    protocol = load_protocol(name)
    return select(protocol, data, SOURCES[protocol.source or "folder"], **options)


def prepared(test_set, index):
    return test_set.read(test_set.frames[index])


def test_both_arap_layouts_are_one_dataset(names, arap, tmp_path):
    flat, luo = (chosen("arap-luo", root) for root in (arap, layouts.arap(tmp_path, names, luo=True)))
    assert len(flat.frames) == 123
    assert flat.fingerprint == luo.fingerprint
    sample = prepared(flat, 0)
    assert sample.image.shape == sample.truth["shading"].shape == (768, 1024, 3)


def test_careaga_removes_duplicates_and_takes_extra_scenes(arap, tmp_path):
    layouts.arap(tmp_path / "all", [f"mist{index:02d}a" for index in range(46)])
    (tmp_path / "mist").mkdir()
    for path in (tmp_path / "all").glob("mist45a*"):
        shutil.copy(path, tmp_path / "mist")
    test_set = chosen("arap-careaga", arap, extra=tmp_path / "mist")
    assert test_set.duplicates == {"bedroom2": "bedroom", "classroom2": "classroom"}
    assert "mist45a" in test_set.scenes
    assert "bedroom2" not in test_set.scenes
    hdr = prepared(test_set, 0)
    assert hdr.image.shape == (384, 512, 3)
    assert np.percentile(hdr.truth["shading"][hdr.mask], 90) == pytest.approx(0.612, abs=1e-4)
    assert hdr.truth["albedo"].max() == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(hdr.image, hdr.truth["albedo"] * hdr.truth["shading"])


@pytest.mark.parametrize("protocol", ["arap-careaga", "arap-flowiid", "arap-luo"])
def test_the_truth_scores_perfectly_and_a_subset_is_labelled(protocol, tmp_path):
    data = layouts.arap(tmp_path / "few", ["alley", "attic", "bamboo"])
    if protocol != "arap-flowiid":
        with pytest.raises(FlowIIDError, match=r"incomplete.*bedroom is missing"):
            flowiid.bench(protocol, data, "constant-shading")
    test_set = chosen(protocol, data, subset=True)
    (tmp_path / "truth").mkdir()
    for sample in (prepared(test_set, index) for index in range(3)):
        np.save(f"truth/{sample.key}_albedo.npy", sample.truth["albedo"])
        np.save(f"truth/{sample.key}_shading.npy", sample.truth["shading"])
    result = flowiid.bench(protocol, data, "truth", subset=True)
    assert bool(result.record.missing) == (protocol != "arap-flowiid")
    for row in result.summary.itertuples():
        if protocol != "arap-flowiid" or row.component == "albedo":  # it clips predictions, and not HDR shading
            assert row.value == pytest.approx(float(row.metric.startswith("ssim")), abs=1e-6), row


def test_mit_flowiid_pools_the_albedo_and_ignores_the_methods(mit):
    def method(image, mask):
        return np.zeros_like(image), np.full(mask.shape, 0.5)

    test_set = chosen("mit-flowiid", mit)
    lights = [prepared(test_set, index) for index in range(10)]
    scores = flowiid.bench("mit-flowiid", mit, {"half": method}).scores.set_index(["sample", "component", "metric"])[
        "value"
    ]
    pooled = np.clip(2 * np.mean([light.image for light in lights], axis=0), 0, 1).mean(axis=2, keepdims=True)
    assert scores["cup2", "albedo", "mse"] == pytest.approx(
        np.mean((pooled - lights[0].truth["albedo"]) ** 2), rel=1e-5
    )
    assert scores["cup2_light01", "shading", "mse"] == pytest.approx(
        np.mean((lights[0].truth["shading"] - 0.5) ** 2), rel=1e-5
    )
    assert len(scores) == 3 * (10 + 100)


def test_the_iiw_list_is_the_official_one(shared):
    assert list(SOURCES["iiw"].official(Path())) == (shared / "data/lists/iiw-test.txt").read_text().splitlines()[1:]


def test_an_iiw_subset_is_part_of_the_official_list_and_skips_unusable_judgements(tmp_path):
    points = [{"id": id, "x": x, "y": 0.5, "opaque": id != 3} for id, x in ((1, 0.1), (2, 0.9), (3, 0.9))]
    answers = [(2, "1", 3.0), (2, "E", 1.0), (3, "2", 9.0), (2, None, 9.0), (2, "2", None), (2, "2", -1.0)]
    comparisons = [
        {"point1": 1, "point2": other, "darker": darker, "darker_score": weight} for other, darker, weight in answers
    ]
    for id in range(100005, 100016):  # of these, the list has 100010 alone
        write_codes(tmp_path / f"iiw/data/{id}.png", np.repeat(np.uint8([[100, 200]]), 8, axis=1).repeat(16, axis=0))
        Path(f"iiw/data/{id}.json").write_text(
            json.dumps({"intrinsic_points": points, "intrinsic_comparisons": comparisons})
        )
    with pytest.raises(FlowIIDError, match="100091 is missing"):
        flowiid.bench("iiw", "iiw", "constant-shading")
    result = flowiid.bench("iiw", "iiw", ["constant-shading", "constant-albedo"], "out", subset=True)
    assert set(result.scores["sample"]) == {"100010"}
    assert result.summary["value"].tolist() == [0.25] * 3 + [0.75] * 3
    assert "iiw (subset)" in flowiid.report("out", "site").read_text()


def test_a_users_protocol_is_never_ranked_with_ours(renders):
    Path("mine.yaml").write_text((PROTOCOLS / "holdout.yaml").read_text().replace("window: 16", "window: 8"))
    ours, mine = (
        flowiid.bench(name, renders, "constant-shading", out) for name, out in (("holdout", "a"), ("mine.yaml", "b"))
    )
    assert ours.record.fingerprint != mine.record.fingerprint
    with pytest.raises(FlowIIDError, match="cannot be compared"):
        flowiid.compare("a", "constant-shading", "constant-shading", "b")
    with pytest.raises(FlowIIDError, match="cannot be ranked"):
        flowiid.bench("mine.yaml", renders, "constant-albedo", "a")
    flowiid.report(["a", "b"], "site")
    assert len(list(Path("site/tables").glob("holdout-*.csv"))) == 2


def test_missing_and_damaged_mit_files_are_named(mit_copy):
    (mit_copy / "data/deer/shading.png").write_bytes(b"\x89PNG broken")
    with pytest.raises(FlowIIDError, match=r"deer/shading\.png is damaged"):
        flowiid.bench("mit-barron", mit_copy, "constant-shading")
    (mit_copy / "data/deer/shading.png").unlink()
    shutil.rmtree(mit_copy / "data/sun")
    with pytest.raises(FlowIIDError, match=r"sun is missing, deer/shading\.png is missing"):
        flowiid.bench("mit-barron", mit_copy, "constant-shading")


def test_litter_case_and_depth_change_nothing(mit, mit_copy):
    deer = mit_copy / "data/deer"
    (deer / "diffuse.png").rename(deer / "Diffuse.PNG")
    for litter in ("._diffuse.png", ".DS_Store"):
        (deer / litter).write_bytes(b"\0\5\26\7")
    deer.rename(deer.with_name("Deer"))
    assert chosen("mit-barron", mit_copy.parent).fingerprint == chosen("mit-barron", mit).fingerprint


def test_predictions_from_other_inputs_are_caught(mit):
    command("inputs", "mit-barron", "--data", mit, "--out", "inputs", "--format", "npy")
    command("decompose", "inputs", "--out", "predictions", "--format", "npy")
    direct, through_files = flowiid.bench("mit-barron", mit, ["flowiid-lite", "predictions"]).summary.groupby("method")[
        "value"
    ]
    np.testing.assert_allclose(direct[1], through_files[1], rtol=1e-6)
    with pytest.raises(FlowIIDError, match="inputs of mit-barron"):
        flowiid.bench("mit-grosse", mit, "predictions")


def test_holdout_lists_black_frames_and_misses_absent_ones(tmp_path):
    raw = layouts.hypersim(tmp_path / "raw")
    image, albedo, mask = layouts.scene(0)
    layouts.hypersim_frame(raw, "ai_001_004", 1, 0 * image, albedo, mask)
    record = flowiid.bench("holdout", raw, "chromaticity", source="hypersim").record
    assert (record.samples, record.missing, len(record.unusable)) == (2, [], 1)
    for path in raw.glob("ai_001_004/**/frame.0003.*"):
        path.unlink()
    with pytest.raises(FlowIIDError, match=r"frame\.0003 is missing"):
        flowiid.bench("holdout", raw, "chromaticity", source="hypersim")


def test_a_folder_named_test_is_all_test_and_arap_in_training_is_unranked(renders, tmp_path):
    assert len(chosen("holdout", renders / "test").frames) == 2
    trained = flowiid.declare(trained_on=["ARAP"])(lambda image, mask: (image, None))
    result = flowiid.bench("arap-flowiid", layouts.arap(tmp_path / "arap", ["alley"]), {"niid": trained})
    assert result.record.methods["niid"].seen_test_scenes == ["alley"]


def test_pngs_for_viewing_are_not_scored_by_their_scale(tmp_path):
    data = layouts.arap(tmp_path / "arap", ["alley"])
    command("inputs", "arap-flowiid", "--data", data, "--out", "inputs")
    command("decompose", "inputs", "--out", "mine")
    with pytest.raises(FlowIIDError, match="--format exr"):
        flowiid.bench("arap-flowiid", data, "mine")


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("masked: true", (4 + 2.25 + 1) / 3),
        ("clip_predictions: true", (1 + 0.25 + 0) / 3),
        ("max_shading: 0.99", (4 + 2.25) / 2),
        ("min_value: 0.004", (2.25 + 1) / 2),
    ],
)
def test_each_preparation_leaves_out_what_it_says(setting, expected):
    """The true shading is 0, 0.5 and 1, and the prediction 2."""
    shading = np.float32([[0, 0.5, 1]])[..., None]
    for role, layer in {"": shading, "_albedo": np.ones_like(shading), "_shading": shading}.items():
        write_image(Path(f"raw/test/a{role}.npy"), layer)
    Path("mine.yaml").write_text(
        f"name: mine\nprepare: {{{setting}}}\nmetrics: {{rmse: {{definition: rmse_unscaled, components: [shading]}}}}"
    )
    result = flowiid.bench("mine.yaml", "raw", lambda image, mask: (None, np.full(mask.shape, 2.0)))
    assert result.summary["value"][0] == pytest.approx(expected**0.5)
