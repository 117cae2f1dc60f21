"""Which stamps, and so which stages, an edit changes. test_pipeline.py shows that DVC follows the stamps."""

import json
import os
import shutil
from pathlib import Path

import layouts
import pytest
from helpers import flowiid, replace_in, shell

from flowiid import FlowIIDError
from flowiid.common import code
from flowiid.common.files import write_atomic
from flowiid.common.resources import PACKAGE, TEMPLATE
from flowiid.pipelines.profiles import load_profile, with_changes
from flowiid.pipelines.stamps import stamp_texts

PROFILE = """
extends: tiny
sources: {sim: {kind: hypersim, recipe: {size: 16}}}
flows: {guided: {seed: 5, model: {architecture: lite}}}
finetunes: {tuned: {base: flowiid-demo, source: sim}}
benchmarks: {sim: {protocol: holdout, data: sim}}
"""
FLOWS, BENCHES = {"flow/flowiid-demo", "flow/guided"}, {"bench/holdout", "bench/sim"}
CONVERTS, TUNED = {"convert/rendered", "convert/sim"}, {"finetune/tuned"}


@pytest.fixture(autouse=True)
def _workspace(_in_scratch_folder):
    Path("mine.yaml").write_text(PROFILE)
    flowiid("init", ".", "--profile", "mine.yaml")
    layouts.hypersim(Path("raw"), frames=(0,))


def stamps(*changes):
    texts = stamp_texts(with_changes(load_profile("mine.yaml", Path()), changes), {"sim": Path("raw")})
    return {path.relative_to("stamps").with_suffix("").as_posix(): text for path, text in texts.items()}


def differing(before, after):
    return {name for name in after if before.get(name) != after[name]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("launcher=torchrun --no-python", set()),
        ("inference.floor=0.1", {"configure/flowiid-demo", "configure/guided", "configure/tuned"}),
        ("finetunes.tuned.inference.flips=true", {"configure/tuned"}),
        ("benchmarks.sim.inference.steps=2", {"bench/sim"}),
        ("model.time_width=8", FLOWS),
        ("model.vae_widths=[4, 4, 4, 4, 8]", {"vae/vae", *FLOWS}),
        ("model.guided=true", {"vae/vae", "flow/flowiid-demo", *TUNED, *BENCHES}),
        ("flow.seed=1", {"flow/flowiid-demo"}),
        ("vae.kl_weight=0.1", {"vae/vae"}),
        ("mix.rendered=2", {"vae/vae", *FLOWS}),
        ("recipe.size=48", {"convert/rendered"}),
        ("recipe.target=0.5", CONVERTS),
        ("sources.sim.max_rejected=0.5", {"verify/sim"}),
        ("renders.rendered.seed=1", {"render/rendered"}),
    ],
)
def test_a_setting_changes_the_stages_that_use_it(change, expected):
    assert differing(stamps(), stamps(change)) == expected


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("imaging/color.py", "def decode(", "# A comment.\ndef decode(", set()),
        ("imaging/color.py", "def decode(", "def unused():\n    return 1\n\n\ndef decode(", set()),
        ("imaging/color.py", "0.95 / level", "0.9 / level", BENCHES),
        ("training/loop.py", "Lower learning_rate, or", "Try a lower learning_rate, or", set()),
        ("training/loop.py", "_VALIDATION_SAMPLES = 96", "_VALIDATION_SAMPLES = 9", {"vae/vae", *FLOWS, *TUNED}),
        ("training/flow_task.py", "= 0.95", "= 0.9", FLOWS | TUNED),
        ("training/losses.py", "_WHOLE_WEIGHT = 0.4", "_WHOLE_WEIGHT = 0.5", FLOWS | TUNED),
        ("training/losses.py", "mean**2 +", "mean**4 +", {"vae/vae"}),
        ("models/paper/unet.py", "10000", "1000", FLOWS | TUNED | BENCHES),
        ("models/lite/edges.py", "GAIN = 0.3", "GAIN = 0.4", {"flow/guided", *BENCHES}),
        ("models/decomposer.py", "LEVEL = 0.8", "LEVEL = 0.7", BENCHES),
        ("data/recipe.py", "BLACK = 1e-4", "BLACK = 1e-3", CONVERTS | BENCHES),
        ("data/sources/hypersim.py", "!= -1", "!= -2", {"convert/sim", "bench/sim"}),
        ("data/sources/hypersim.py", "docs-assets", "elsewhere", set()),
        ("common/listing.py", '"__MACOSX"', '"__OTHER"', {"convert/rendered", *BENCHES}),
        ("benchmarks/metrics/squared.py", "math.sqrt(mse(pair))", "mse(pair)", BENCHES),
        ("benchmarks/metrics/human.py", "1e-10", "1e-9", set()),
        ("reports/tables.py", ":.4f}", ":.3f}", {"report"}),
    ],
)
def test_an_edit_changes_the_stages_that_run_it(file, old, new, expected, monkeypatch):
    before = stamps()
    package = shutil.copytree(PACKAGE, "copy/flowiid", ignore=shutil.ignore_patterns("__pycache__", "model.*"))
    replace_in(Path(package, file), old, new)
    monkeypatch.setattr(code, "PACKAGE", Path(package))
    monkeypatch.setattr(code, "_outlines", {})
    assert differing(before, stamps()) == expected


def test_edits_to_the_logic_of_parameters_and_listings_count():
    """These decide values, so the edited package has to run."""
    before = stamps()
    package = Path(shutil.copytree(PACKAGE, "copy/src/flowiid", ignore=shutil.ignore_patterns("model.onnx")))
    shutil.copytree(TEMPLATE / "benchmarks", "copy/benchmarks")
    replace_in(package / "pipelines/params.py", "self.recipe.plain() | source.recipe", "self.recipe.plain()")
    replace_in(package / "common/listing.py", 'name == "__MACOSX"', 'name == "ai_001_001"')
    Path("paths.local.yaml").write_text("data: {sim: raw}")
    shell("flowiid", "stage", "check", env=os.environ | {"PYTHONPATH": "copy/src"})
    old, new = json.loads(before["convert/sim"]), json.loads(Path("stamps/convert/sim.json").read_text())
    assert (old["settings"]["recipe"]["size"], new["settings"]["recipe"]["size"]) == (16, 32)
    assert old["data"] != new["data"]


def test_raw_data_counts_as_far_as_a_stage_reads_it():
    before = stamps()
    Path("raw/notes.txt").write_text("mine")
    replace_in("benchmarks/protocols/holdout.yaml", "average:", "# A comment.\naverage:")
    assert differing(before, stamps()) == set()
    image, albedo, mask = layouts.scene(5)
    layouts.hypersim_frame(Path("raw"), "ai_001_001", 0, image, albedo, mask)  # a training frame
    assert differing(before, trained := stamps()) == {"convert/sim"}
    replace_in("raw/metadata_images_split_scene_v1.csv", ",,train", ",, test")  # the same size
    assert differing(trained, stamps()) == {"convert/sim", "bench/sim"}


def test_a_versioned_method_is_stamped_alike_each_time_and_where_it_is_absent():
    Path("stamped_method.py").write_text("import flowiid\nf = flowiid.declare(version='1')(lambda image, mask: 0)")
    methods = "methods=['mine=python:stamped_method:f', marigold-lighting]"
    before = stamps(methods)
    assert differing(before, stamps(methods)) == set()
    write_atomic(Path("stamps/bench/holdout.json"), before["bench/holdout"])
    replace_in("stamped_method.py", "mask: 0", "mask: 1")
    assert differing(before, stamps(methods)) == BENCHES
    Path("stamped_method.py").unlink()  # as in a clone
    assert differing(before, stamps(methods)) == set()


def test_mistakes_are_found_before_anything_runs():
    for change, message in {
        "flow.augment.crop=48": "multiple of 32",
        "flow.image_weight=0": "image_weight above 0",
        "sources.sim.kind=hypersin": "no source named hypersin",
        "methods=[nothing]": "nothing does not exist",
        "finetunes={a: {base: b, source: sim}, b: {base: a, source: sim}}": "its own base",
    }.items():
        with pytest.raises(FlowIIDError, match=message):
            stamps(change)
