import json
import resource
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import layouts
import numpy as np
import pytest
from helpers import shell

from flowiid import FlowIIDError
from flowiid.benchmarks.protocol import PROTOCOLS, Protocol
from flowiid.common.listing import File, list_files
from flowiid.data.sources.hypersim import read_split_file
from flowiid.data.sources.iiw import read_judgements
from flowiid.imaging.hdf5 import read_hdf5
from flowiid.imaging.io import read_image, write_image
from flowiid.pipelines.profiles import load_profile, with_changes


def refusal(*arguments):
    """Run a command with 3 GB of address space, and return its one-line error."""
    done = shell(
        "flowiid",
        *arguments,
        check=False,
        timeout=60,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_a_huge_image_is_refused_from_its_header():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0))
    Path("huge.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(999))) + chunk(b"IEND", b"")
    )
    assert "huge.png has more than the limit of 150 megapixels" in refusal("decompose", "huge.png")


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "a: " + "[" * 5000,
        "a: &a [*a]",
    ],
    ids=["aliases", "brackets", "cycle"],
)
def test_exploding_yaml_is_refused(text):
    Path("bomb.yaml").write_text(text)
    assert "bomb.yaml" in refusal("bench", "bomb.yaml", "--data", ".", "--method", "x", "--out", "out")


def test_a_loop_of_links_is_refused(tmp_path):
    Path("again").symlink_to(".")
    with pytest.raises(FlowIIDError, match="nested more than 32"):
        list_files(tmp_path)


def test_a_misspelt_setting_is_named_with_a_suggestion():
    with pytest.raises(
        FlowIIDError, match=r"flow\.lerning_rate is not a known setting \(did you mean learning_rate\?\)"
    ):
        with_changes(load_profile("demo", Path()), ["flow.lerning_rate=1"])
    with pytest.raises(FlowIIDError, match="mix names hypersin"):
        with_changes(load_profile("paper", Path()), ["mix.hypersin=1"])


def seed_files():
    image = layouts.scene(0)[0]
    layouts.hypersim_splits(Path(), [("ai_001_001", 0, "train"), ("ai_001_002", 4, "val")])
    layouts.write_hdf5(Path("a.hdf5"), image.astype(np.float16))
    points = [{"id": id, "x": 0.5, "y": 0.5, "opaque": True} for id in (1, 2)]
    comparisons = [{"point1": 1, "point2": 2, "darker": "E", "darker_score": 1.0}]
    Path("1.json").write_text(json.dumps({"intrinsic_points": points, "intrinsic_comparisons": comparisons}))
    yield Path("metadata_images_split_scene_v1.csv"), lambda path: read_split_file(File.at(path))
    yield Path("a.hdf5"), lambda path: read_hdf5(File.at(path), 3)
    yield Path("1.json"), lambda path: read_judgements(File.at(path))
    yield PROTOCOLS / "mit-flowiid.yaml", Protocol.load
    for suffix in ("png", "npy", "exr", "hdr"):
        write_image(path := Path(f"a.{suffix}"), image)
        yield path, lambda path: read_image(File.at(path), "linear")


def test_mutated_files_are_read_or_refused_and_never_crash():
    rng = np.random.default_rng(0)
    for seed, parse in seed_files():
        assert parse(seed) is not None
        content, mutant = seed.read_bytes(), Path(f"mutant{seed.suffix}")
        for _ in range(150):
            at = rng.integers(min(len(content), rng.choice([200, 10**9])))
            mutant.write_bytes(content[:at] + rng.bytes(rng.integers(4)) + content[at + rng.choice([0, 1, 3, 10**9]) :])
            with suppress(FlowIIDError):
                parse(mutant)
