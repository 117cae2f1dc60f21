"""We replace only what we wrote, unchanged since."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, shell
from helpers import flowiid as command

import flowiid
from flowiid import FlowIIDError
from flowiid.common import outputs
from flowiid.common.locks import exclusive
from flowiid.common.outputs import atomic_folder
from flowiid.imaging.io import write_codes
from flowiid.models.checkpoint import Checkpoint


def photograph(path, seed):
    write_codes(Path(path), np.random.default_rng(seed).integers(20, 255, (32, 32, 3), np.uint8))


def write(folder, kind="things", **files):
    with atomic_folder(Path(folder), kind) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def visible(folder):
    return {name: content for name, content in contents(folder).items() if name != ".flowiid"}


def test_a_site_in_git_is_renewed_and_an_edited_table_is_kept(renders):
    flowiid.report(flowiid.bench("holdout", renders, "chromaticity", "results"), "site")
    shell("git", "init", "site")
    for name in (".nojekyll", "CNAME", "tables/notes.txt"):
        Path("site", name).write_text("mine")
    repository = contents("site/.git")
    flowiid.report(flowiid.bench("holdout", renders, "constant-albedo", "results"), "site")
    assert "constant-albedo" in Path("site/index.html").read_text()
    assert contents("site/.git") == repository
    assert {Path("site", name).read_text() for name in (".nojekyll", "CNAME", "tables/notes.txt")} == {"mine"}

    Path("site/tables/holdout.tex").write_text("edited")
    before = contents("site")
    with pytest.raises(FlowIIDError, match=r"holdout\.tex was edited"):
        flowiid.report("results", "site")
    assert contents("site") == before


@pytest.mark.parametrize("name", ["convert", "render", "train", "inputs"])
def test_each_command_keeps_hidden_files_and_refuses_notes_and_edits(name, renders, shards):
    arguments = {
        "convert": ("data", "convert", "folder", renders, "--size", 16, "--workers", 1),
        "render": ("data", "render", "--rooms", 1, "--objects", 0, "--size", 16, "--workers", 1),
        "train": ("train", "vae", "--shards", shards, "--profile", "tiny", "--set", "vae.steps=1"),
        "inputs": ("inputs", "holdout", "--data", renders),
    }[name]
    command(*arguments, "--out", "out")
    ours = max(Path("out").rglob("[!.]*.*"))
    shell("git", "init", "out")
    before = contents("out")
    command(*arguments, "--out", "out")
    assert contents("out").keys() == before.keys()

    for path, message in ((Path("out/notes.txt"), "did not write"), (ours, "was edited")):
        Path("out/notes.txt").unlink(missing_ok=True)
        path.write_text("mine")
        with pytest.raises(FlowIIDError, match=message):
            command(*arguments, "--out", "out")
        assert path.read_text() == "mine"


def test_a_file_added_during_the_work_is_not_lost():
    write("out", a="1")
    with pytest.raises(FlowIIDError, match=r"notes\.txt"), atomic_folder(Path("out"), "things"):
        Path("out/notes.txt").write_text("mine")
    assert visible("out") == {"a": b"1", "notes.txt": b"mine"}


def test_old_files_go_and_a_replacement_that_was_cut_short_is_finished(monkeypatch):
    write("out", a="1", b="1", old="1")
    Path("out/.keep").touch()
    move = shutil.move
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(outputs.shutil, "move", lambda old, new: 1 / 0 if new.name == "b" else move(old, new))
        write("out", a="2", b="2")
    write("out", a="3", b="3")
    assert {name: text for name, text in visible("out").items() if not name.startswith("._")} == {
        "a": b"3",
        "b": b"3",
        ".keep": b"",
    }


def test_one_commands_output_is_not_anothers(renders):
    command("inputs", "holdout", "--data", renders, "--out", "inputs")
    before = contents("inputs"), contents(renders)
    for arguments in (
        ("decompose", "inputs", "--out", "inputs"),
        ("bench", "holdout", "--data", renders, "--method", "chromaticity", "--out", "inputs"),
        ("data", "convert", "folder", renders, "--out", renders),
    ):
        with pytest.raises(FlowIIDError, match="did not write"):
            command(*arguments)
    assert (contents("inputs"), contents(renders)) == before


def test_a_checkpoint_is_never_replaced_by_what_is_made_from_it(shards):
    Checkpoint.open("flowiid-lite").copy(Path("mine"))
    before = contents("mine")
    for arguments in (
        ("model", "export", "mine", "--compact"),
        ("train", "finetune", "--shards", shards, "--model", "mine", "--profile", "tiny"),
    ):
        with pytest.raises(FlowIIDError, match="what this command starts from"):
            command(*arguments, "--out", "mine")
    assert contents("mine") == before


def test_decompose_keeps_a_users_method_file_and_the_results_of_a_namesake():
    photograph("a/IMG_1.jpg", 0)
    photograph("b/IMG_1.jpg", 1)
    Path("theirs").mkdir()
    Path("theirs/method.yaml").write_text("color_space: linear")
    with pytest.raises(FlowIIDError, match=r"method\.yaml exists"):
        command("decompose", "a/IMG_1.jpg", "--out", "theirs")
    assert visible("theirs") == {"method.yaml": b"color_space: linear"}

    (first,) = flowiid.decompose("a/IMG_1.jpg", out="out").values()
    kept = first[0].read_bytes()
    (second,) = flowiid.decompose("b/IMG_1.jpg", out="out").values()
    assert first[0].read_bytes() == kept != second[0].read_bytes()

    photograph("a/IMG_1.jpg", 2)  # the same file, edited
    assert list(flowiid.decompose("a/IMG_1.jpg", out="out").values()) == [first]
    assert first[0].read_bytes() != kept
    first[0].write_text("retouched")
    with pytest.raises(FlowIIDError, match=r"IMG_1_albedo\.png exists"):
        flowiid.decompose("a/IMG_1.jpg", out="out")
    assert first[0].read_text() == "retouched"


def test_a_single_file_replaces_only_its_own_earlier_self(renders, shards):
    flowiid.bench("holdout", renders, ["chromaticity", "constant-albedo", "constant-shading"], "results")
    photograph("photo.jpg", 0)
    before = contents(".")
    for arguments in (
        ("compare", "chromaticity", "constant-albedo", "--results", "results", "--out", "results/result.json"),
        ("data", "preview", shards, "--out", "photo.jpg"),
    ):
        with pytest.raises(FlowIIDError, match="did not write it"):
            command(*arguments)
    assert contents(".") == before
    tables = set()
    for other in ("constant-albedo", "constant-shading"):
        command("compare", "chromaticity", other, "--results", "results", "--out", "scenes.csv")
        tables.add(Path("scenes.csv").read_text())
    assert len(tables) == 2


def test_a_results_folder_keeps_notes_and_edited_tables(renders):
    def bench(power):
        method = flowiid.declare(version=str(power))(lambda image, mask: (image**power, None))
        return flowiid.bench("holdout", renders, {"mine": method}, "out")

    notes = [Path("out/notes.txt"), bench(1).method_folder("mine") / "notes.txt"]
    for note in notes:
        note.write_text("mine")
    bench(0.5)
    assert all(note.exists() for note in notes)
    Path("out/summary.csv").write_text("edited")
    with pytest.raises(FlowIIDError, match=r"summary\.csv is not as flowiid wrote it"):
        bench(1)
    assert Path("out/summary.csv").read_text() == "edited"


@pytest.mark.parametrize("inside", [True, False])
def test_a_second_user_is_kept_out_under_any_name_of_the_folder(renders, inside):
    Path("out").mkdir()
    Path("alias").symlink_to("out")
    arguments = ("bench", "--method", "chromaticity") if inside else ("inputs",)
    other_user = os.environ | {"HOME": "elsewhere", "XDG_CACHE_HOME": str(Path("elsewhere").absolute())}
    with exclusive(Path("out"), inside=inside):
        done = shell("flowiid", *arguments, "holdout", "--data", renders, "--out", "alias", check=False, env=other_user)
    assert "Another flowiid command is writing alias" in done.stderr
    assert not list(Path().rglob("*.lock"))
