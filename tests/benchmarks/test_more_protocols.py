"""The protocols of today's papers, against what their authors' code gives."""

import shutil
from pathlib import Path

import layouts
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, figure, leaderboard
from helpers import flowiid as command

import flowiid
from flowiid import FlowIIDError
from flowiid.api.bench import protocol_table
from flowiid.benchmarks.metrics import lpips
from flowiid.benchmarks.protocol import Selection, load_protocol
from flowiid.benchmarks.selection import select
from flowiid.common.files import file_digest
from flowiid.common.listing import File
from flowiid.data.sources import SOURCES, list_frames, read_frame
from flowiid.imaging.color import linear_to_srgb
from flowiid.imaging.hdf5 import read_hdf5
from flowiid.imaging.io import read_stored, write_image

MARIGOLD = {"psnr": 1e-4, "ssim": 3e-4, "lpips": 2e-4}


def constant_shading(image, mask):
    return {"albedo": image, "shading": np.ones_like(image[..., :1])}


def square_root(image, mask):
    shading = np.sqrt(image.mean(axis=2, keepdims=True) + 0.01)
    return {"albedo": image / shading, "shading": shading}


METHODS = {"constant-shading": constant_shading, "square-root": square_root}


@pytest.fixture(scope="module")
def reference(shared):
    rows = pd.read_csv(shared / "reference/more-metric-values.csv", dtype={"sample": str})
    return dict(iter(rows.replace({"metric": {"lpips_seeded": "lpips"}}).groupby("protocol")))


def assert_meets(rows, result, tolerance, key=lambda sample: sample):
    scores = result.scores.set_index(["method", "sample", "component", "metric"])["value"]
    for row in rows.query("prediction != 'none'").itertuples():
        rel = tolerance[row.metric] if isinstance(tolerance, dict) else tolerance
        assert scores[row.prediction, key(row.sample), row.component, row.metric] == pytest.approx(
            row.value, rel=rel
        ), row


@pytest.fixture(scope="module")
def seeded_file(tmp_path_factory):
    """The reference's made-up backbone."""
    random, tensors, inputs = np.random.RandomState(0), {}, 3
    for place, outputs, kernel in ((0, 64, 11), (3, 192, 5), (6, 384, 3), (8, 256, 3), (10, 256, 3)):
        weight = random.standard_normal((outputs, inputs, kernel, kernel)) * np.sqrt(2 / (inputs * kernel**2))
        tensors |= {f"features.{place}.weight": weight, f"features.{place}.bias": 0.1 * random.standard_normal(outputs)}
        inputs = outputs
    path = tmp_path_factory.mktemp("alexnet") / "seeded.pth"
    torch.save({name: torch.tensor(values).float() for name, values in tensors.items()}, path)
    return path


@pytest.fixture
def seeded(seeded_file, monkeypatch):
    monkeypatch.setenv("FLOWIID_ALEXNET", str(seeded_file))
    monkeypatch.setattr(lpips, "ALEXNET_SHA256", file_digest(seeded_file))


def waves(height, width):
    y, x, c = np.mgrid[:height, :width, :3]
    return 0.55 + 0.5 * np.sin(x / 37 + c) * np.cos(y / 53), np.sin(x / 91 + y / 67)


def write_hypersim(frames):
    """Take each frame's colour, reflectance, illumination and residual."""
    for number, layers in enumerate(frames):
        for name, layer in zip(
            ("color", "diffuse_reflectance", "diffuse_illumination", "residual"), layers, strict=False
        ):
            path = Path(f"raw/ai_001_010/images/scene_cam_00_final_hdf5/frame.{number:04d}.{name}.hdf5")
            layouts.write_hdf5(path, layer.astype(np.float16), level=1)
    layouts.hypersim_splits(Path("raw"), [("ai_001_010", number, "test") for number in range(len(frames))])


def prepared(name, data="raw"):
    protocol = load_protocol(name)
    test_set = select(protocol, Path(data), SOURCES[protocol.source], subset=True)
    return [test_set.read(frame) for frame in test_set.frames]


def test_hypersim_marigold(shared, reference, seeded):
    color = read_hdf5(File.at(next((shared / "data/hypersim").rglob("*.color.hdf5"))), 3).astype(float)
    reflectance, wave = waves(768, 1024)
    reflectance[100:200, 200:400] = reflectance[300:350, :, 0] = 0
    illumination = color / np.maximum(reflectance, 0.1)
    write_hypersim([(color, reflectance, illumination, k * color * np.maximum(wave, 0) - 0.01) for k in (0.3, 9)])
    rows, names = reference["hypersim-marigold"], ["weak-residual", "strong-residual"]
    methods = METHODS | {"image": lambda image, mask: {"residual": image}}
    result = flowiid.bench("hypersim-marigold", "raw", methods, subset=True)
    assert_meets(rows, result, MARIGOLD, lambda name: f"ai_001_010/cam_00/frame.{names.index(name):04d}")
    for name, sample in zip(names, prepared("hypersim-marigold"), strict=True):
        albedo, shading = (sample.truth[part].astype(float) for part in ("albedo", "shading"))
        ours = [
            np.round(255 * sample.image.astype(float) ** (1 / 2.2)).mean(),
            albedo.any(axis=2).mean(),
            shading.mean(),
        ]
        assert ours == pytest.approx(
            rows[(rows["sample"] == name) & (rows["prediction"] == "none")]["value"].tolist(), rel=1e-5
        )


def write_interiorverse(height=480, width=640):
    albedo, wave = waves(height, width)
    stem = "raw/dataset_85/L3D124S21ENDIDQO5UIUI5NFSLUF3P3XA888/000"
    for name, layer in {"albedo": albedo, "im": albedo * (0.7 + 0.6 * wave)}.items():
        write_image(Path(f"{stem}_{name}.exr"), layer.astype(np.float32))
    return stem.replace("raw/dataset_85/", "").replace("/", "/85/")


def test_interiorverse_marigold(reference, seeded):
    key, rows = write_interiorverse(), reference["interiorverse-marigold"]
    assert_meets(rows, flowiid.bench("interiorverse-marigold", "raw", METHODS, subset=True), MARIGOLD, lambda _: key)
    command("inputs", "interiorverse-marigold", "--data", "raw", "--subset", "--out", "in", "--format", "png", "--srgb")
    assert read_stored(File.at(f"in/{key}.png")).mean() == pytest.approx(rows["value"].iloc[0], rel=1e-5)


def test_a_display_space_method_gets_the_very_codes_and_a_free_scale_is_not_levelled():
    write_interiorverse(48, 64)
    seen = []
    methods = {
        "srgb": flowiid.declare(color_space="srgb")(lambda image, mask: (seen.append(image) or image, None)),
        "linear": lambda image, mask: (image, None),
        "dim": flowiid.declare(free_scale=True)(lambda image, mask: (image / 9, None)),
    }
    result = flowiid.bench("interiorverse-marigold", "raw", methods, subset=True)
    np.testing.assert_allclose(255 * seen[0], np.round(255 * seen[0]), atol=1e-3)
    psnr, scaled = ([figure(result, name, metric=metric) for name in methods] for metric in ("psnr", "psnr_scaled"))
    assert psnr[0] == pytest.approx(psnr[1], rel=1e-5)
    assert psnr[2] < psnr[1] - 6
    assert scaled == pytest.approx([scaled[0]] * 3, rel=1e-5)
    assert not result.record.methods["dim"].levelled


def test_true_srgb_from_linear_inputs_is_read_as_srgb_and_new_truth_keeps_predictions():
    key = write_interiorverse(48, 64)
    command("inputs", "interiorverse-marigold", "--data", "raw", "--subset", "--out", "in", "--format", "npy")
    write_image(Path(f"mine/{key}_albedo.npy"), linear_to_srgb(np.load(f"in/{key}.npy")))
    shutil.copy("in/inputs.json", "mine")
    write_image(next(Path("raw").rglob("*_albedo.exr")), waves(48, 64)[0].astype(np.float32) / 2)
    encoding = flowiid.declare(output_space="srgb")(lambda image, mask: (linear_to_srgb(image), None))
    methods = {"folder": "mine", "callable": encoding, "linear": "constant-shading"}
    result = flowiid.bench("interiorverse-marigold", "raw", methods, subset=True, color_space={"folder": "srgb"})
    assert result.table["rank"].tolist() == [1, 1, 1]


def test_lpips_is_absent_with_its_reason_until_the_real_weights_are_there(seeded_file, monkeypatch):
    write_interiorverse(48, 64)

    def bench():
        return flowiid.bench("interiorverse-marigold", "raw", "chromaticity", "out", subset=True)

    assert "LPIPS is absent: it needs AlexNet's weights" in repr(bench())
    monkeypatch.setenv("FLOWIID_ALEXNET", str(seeded_file))
    assert set(bench().summary["metric"]) == {"psnr", "ssim", "psnr_scaled", "ssim_scaled"}
    assert "seeded.pth does not hold torchvision" in flowiid.report("out", "site").read_text()
    with pytest.raises(FlowIIDError, match="does not hold torchvision"):
        flowiid.metrics.lpips(*np.ones((2, 40, 40, 3)))
    with monkeypatch.context() as patch:
        patch.setattr(lpips, "ALEXNET_SHA256", file_digest(seeded_file))
        assert figure(bench(), "chromaticity", metric="lpips") > 0
    assert figure(bench(), "chromaticity", metric="lpips") > 0  # a machine without them keeps the figure
    quoted = pd.read_csv("site/tables/marigold-hypersim.csv", index_col="Method")["Marks"].fillna("")
    assert quoted[["RGB↔X", "Marigold V2"]].tolist() == ["second-hand", ""]


def test_hypersim_without_usable_lighting_still_scores_its_albedo(capsys):
    albedo, wave = waves(48, 64)
    write_hypersim([(albedo * (2 + wave), albedo)] * 2)
    result = flowiid.bench("hypersim-marigold", "raw", square_root, subset=True)
    assert set(result.summary["component"]) == {"albedo"}
    assert "only the albedo is scored" in capsys.readouterr().err
    write_hypersim([(albedo * (2 + wave), albedo, 2 + wave, np.where(wave > 0.9, gap, 0)) for gap in (0, np.nan)])
    result = flowiid.bench("hypersim-marigold", "raw", square_root, subset=True)
    assert result.summary.query("metric == 'psnr'").set_index("component")["n"].to_dict() == {"albedo": 2, "shading": 1}
    assert "The shading of ai_001_010/cam_00/frame.0001: its true lighting holds NaN" in repr(result)
    assert "The residual of ai_001_010/cam_00/frame.0000: its truth is black" in repr(result)


def test_marigolds_and_careagas_metrics_on_mit(mit, reference, seeded):
    frames, metrics = {frame.key: frame for frame in list_frames(SOURCES["mit"], mit)}, flowiid.metrics
    rows = pd.concat([reference["marigold-on-mit"], reference["careaga-ssim-on-mit"]])
    for (key, kind), group in rows.groupby(["sample", "prediction"]):
        sample = read_frame(SOURCES["mit"], frames[key])
        prediction = METHODS[kind](sample.image, sample.mask)
        for row in group.itertuples():
            predicted, truth = prediction[row.component], sample.truth[row.component]
            if row.protocol == "marigold-on-mit":
                function = getattr(metrics, row.metric.replace("ssim", "marigold_ssim"))
                view = "gamma" if row.component == "albedo" else "aligned"
                value, rel = function(predicted, truth, sample.mask, view=view), MARIGOLD[row.metric]
            else:
                value, rel = metrics.ssim(predicted, truth, sample.mask, data_range=1 + ("2" in row.metric)), 1e-6
            assert value == pytest.approx(row.value, rel=rel), row


def test_maw(shared, reference):
    data = shared / "data/maw-sample"
    bright = flowiid.declare(free_scale=True)(lambda image, mask: (50 * image, None))
    result = flowiid.bench("maw", data, METHODS | {"bright": bright})
    assert_meets(reference["maw"], result, 1e-4)
    for metric in ("intensity_scaled", "chromaticity_scaled"):
        assert figure(result, "bright", metric=metric) == pytest.approx(
            figure(result, "constant-shading", metric=metric), rel=1e-3
        )
    photo = flowiid.read_image(File.at(data / "images_png/scene_1/_DSC26616.png"), "srgb")
    labels = tuple(data / f"labels/new_masks/scene_1/_DSC26616{ending}" for ending in (".npy", "_mask.png"))
    assert flowiid.metrics.maw_intensity(photo, labels) == pytest.approx(reference["maw"]["value"].iloc[4], rel=1e-4)


def test_iiw(shared, reference):
    half = {"square-root-half": lambda image, mask: {"albedo": square_root(image, mask)["albedo"][::2, ::2]}}
    text = (ROOT / "benchmarks/protocols/iiw.yaml").read_text()
    Path("all.yaml").write_text(text + "samples: {split: null}\n")
    assert_meets(
        reference["iiw"], flowiid.bench("all.yaml", shared / "data/iiw-sample", METHODS | half, subset=True), 1e-8
    )


def test_sintel_fan_and_the_mean_of_its_folds(shared, reference):
    def key(number):
        return f"{'alley_2' if int(number) <= 2 else 'cave_4' if int(number) <= 3 else 'alley_1'}_frame_{number}"

    for number in set(reference["sintel-fan"]["sample"]):
        for theirs, ours in {"image": "clean", "gt_albedo": "albedo", "gt_shading": "shading"}.items():
            Path(f"raw/MPI-main-{ours}").mkdir(parents=True, exist_ok=True)
            shutil.copyfile(
                shared / f"data/sintel-sample/{theirs}{number}.png", f"raw/MPI-main-{ours}/{key(number)}.png"
            )
    result = flowiid.bench("sintel-fan", "raw", METHODS, subset=True)
    assert_meets(reference["sintel-fan"], result, 1e-5, key)
    values = reference["sintel-fan"].query("prediction == 'square-root' and component == 'albedo' and metric == 'mse'")[
        "value"
    ]
    assert figure(result, "square-root", metric="mse") == pytest.approx(
        (values[:3].mean() + values[3:].mean()) / 2, rel=1e-5
    )


def test_mit_natural(shared, reference):
    trained = flowiid.declare(training_scenes={"mit": ["deer"]})(lambda image, mask: (image, None))
    result = flowiid.bench("mit-natural", shared / "data/MIT-Berkeley-Natural", METHODS | {"trained": trained})
    assert_meets(reference["mit-natural"], result, 1e-6)
    assert result.record.methods["trained"].seen_test_scenes == ["deer"]
    with pytest.raises(FlowIIDError, match="called mit-natural"):
        flowiid.bench("mit-barron", shared / "data/MIT-Berkeley-Natural", "chromaticity")


@pytest.mark.parametrize(
    ("protocol", "file", "count", "key"),
    [
        ("hypersim-marigold", "hypersim-marigold-test", 5238, "{}/{}/frame.{:04d}"),
        ("interiorverse-marigold", "interiorverse-marigold-test", 2672, "{}/85/{:03d}"),
        ("sintel-fan", "sintel-fan-folds", 790, "{1}_frame_{2:04d}"),
    ],
)
def test_the_lists_are_the_published_ones(shared, protocol, file, count, key):
    expected = []
    for line in (shared / f"data/lists/{file}.txt").read_text().splitlines()[2:]:
        *names, spans = line.split()
        for span in (span.split("-") for span in spans.split(",")):
            expected += [key.format(*names, number) for number in range(int(span[0]), int(span[-1]) + 1)]
    assert load_protocol(protocol).samples.listed_keys() == expected
    assert len(expected) == count


def test_a_list_past_the_limit_is_refused():
    with pytest.raises(FlowIIDError, match="limit of 1,000,000"):
        Selection(frames={"a#": "0-999999999"}).listed_keys()


def test_light_variation_is_what_its_formula_says_and_ranks_no_free_lunch():
    """The albedo is 0.5 or 1.5, in rows. Each light is 0.8 or 1.2, in columns, and the other way round for the next."""
    y, x = np.mgrid[:32, :32]
    albedo = np.where(y % 8 < 4, 0.5, 1.5)[..., None].repeat(3, axis=2).astype(np.float32)
    for view in ("a", "b"):  # there is no true albedo
        for light in (0, 1):
            shading = np.where((x // 16 + light) % 2, 0.8, 1.2)[..., None].astype(np.float32)
            write_image(
                Path(f"raw/test/room/{view}_light{light}.npy"),
                (1 + 9 * light) * shading * (albedo if view == "a" else albedo[::-1]),
            )
    result = flowiid.bench("light-variation", "raw", ["constant-shading", "constant-albedo", "weiss"], "out")
    between, across = 1.25 * 2 * 0.2**2, 1.25 * 1.04 - 1
    assert figure(result, "constant-shading", metric="variation") == pytest.approx((between / across) ** 0.5, rel=1e-5)
    assert set(result.scores["sample"]) == {"room/a", "room/b"}
    table = leaderboard(result, "light-variation")
    assert table["Rank"].to_dict() == {"constant-shading": 1, "constant-albedo": 0, "weiss": 0}
    assert table["Marks"].tolist() == ["", "constant albedo", "multi-image"]
    blind = flowiid.bench("light-variation", "raw", {"blind": lambda image, mask: (albedo + x[..., None] / 99, None)})
    assert blind.record.methods["blind"].why_unranked == "ignores the image"
    assert flowiid.metrics.light_variation([albedo, 3 * albedo]) == pytest.approx(0, abs=1e-6)


def test_light_variation_reads_mid_without_its_albedo_and_arap():
    image, albedo, _ = layouts.scene(1)
    layouts.mid_scene(Path("mid/everett_lobby2"), image, albedo)
    Path("mid/everett_lobby2/albedo.exr").unlink()
    layouts.arap(Path("arap"), ["alley", "alley_light0", "attic"])
    for source, samples in (("mid", 3), ("arap", 2)):
        result = flowiid.bench("light-variation", source, "chromaticity", source=source)
        assert result.record.samples == samples
        assert figure(result, "chromaticity", metric="variation") == pytest.approx(0, abs=1e-5)  # its lights are alike


def test_the_docs_have_the_table_that_the_command_lists(capsys):
    headings, rows = protocol_table()
    lines = [f"| {' | '.join(row)} |" for row in (headings, *([f"`{name}`", *rest] for name, *rest in rows))]
    assert set(lines) <= set((ROOT / "docs/protocols.md").read_text().splitlines())
    command("bench", "--list")
    assert "flowiid data fetch mit" in capsys.readouterr().out
