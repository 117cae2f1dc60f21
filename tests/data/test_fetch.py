import hashlib
import io
import os
import re
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import layouts
import numpy as np
import pytest
from helpers import contents, flowiid

from flowiid import FlowIIDError
from flowiid.benchmarks.metrics import lpips
from flowiid.data.fetch import http
from flowiid.data.shards import ShardFolder


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.server.root / self.path.lstrip("/")
        if not path.is_file() or server.sent >= server.budget:
            return self.send_error(503 if path.is_file() else 404)
        content = body = path.read_bytes()
        span = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if server.ranges else None
        self.send_response(206 if span else 200)
        if span:
            body = content[int(span[1]) : int(span[2]) + 1]
            self.send_header("Content-Range", f"bytes {span[1]}-{span[2]}/{len(content)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        server.requests += 1
        body = body[: len(body) // 2] if server.drops and server.requests % 2 else body
        server.sent += len(body)
        return self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "FIRST_PAUSE", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(root=tmp_path / "served", ranges=True, drops=False, requests=0, sent=0, budget=float("inf"))
        server.url, server.handle_error = f"http://127.0.0.1:{server.server_port}", lambda *_: None
        server.root.mkdir()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch(server, name, *options):
    flowiid("data", "fetch", name, "--out", "raw/here", "--mirror", server.url, *options)


def serve_mit(server, members):
    with tarfile.open(server.root / "intrinsic-data.tar.gz", "w:gz") as tar:
        for name, content in members.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(info, io.BytesIO(content))


@pytest.mark.parametrize("ranges", [True, False])
def test_hypersim_takes_only_what_is_needed_over_a_bad_line(server, tmp_path, ranges, capsys):
    source = layouts.hypersim(tmp_path / "source")
    expected = {name: content for name, content in contents(source).items() if name.startswith("ai_001_003")}
    for scene in source.glob("ai_*"):
        (scene / "images/frame.0000.residual.hdf5").write_bytes(os.urandom(2_000_000))
        layouts.zip_folder(scene, server.root / f"{scene.name}.zip", scene.name)
    next(source.glob("*.csv")).rename(server.root / "metadata_images_split_scene_v1.csv")
    server.ranges, server.drops = ranges, True
    fetch(server, "hypersim", "--split", "val")
    assert "MB to fetch" in capsys.readouterr().err
    assert {name: content for name, content in contents("raw/here").items() if name.startswith("ai_")} == expected
    assert (server.sent < 500_000) == ranges
    server.requests = 0
    fetch(server, "hypersim", "--scene", "ai_001_003")
    assert server.requests == 0


def test_a_protocols_frames_come_with_their_lighting_and_no_others(server, tmp_path):
    source = layouts.hypersim(tmp_path / "source")
    for path in list(source.rglob("*.color.hdf5")):
        for layer, value in (("diffuse_illumination", [2, 1, 0.5]), ("residual", 0.1)):
            layouts.write_hdf5(Path(str(path).replace("color", layer)), np.full((48, 64, 3), value, np.float16))
    for scene in source.glob("ai_*"):
        layouts.zip_folder(scene, server.root / f"{scene.name}.zip", scene.name)
    next(source.glob("*.csv")).rename(server.root / "metadata_images_split_scene_v1.csv")
    Path("few.yaml").write_text(
        "name: few\nsource: hypersim-marigold\nsamples: {frames: {'ai_001_004/cam_00/frame.####': '1,3'}}\n"
        "metrics: {psnr: {definition: psnr}}"
    )
    fetch(server, "hypersim", "--protocol", "few.yaml")
    layers = "color", "diffuse_illumination", "diffuse_reflectance", "residual"
    assert sorted(path.name for path in Path("raw/here").rglob("*.hdf5")) == [
        f"frame.000{number}.{layer}.hdf5" for number in (1, 3) for layer in layers
    ]

    fetch(server, "hypersim-lighting", "--split", "test")
    flowiid("data", "convert", "hypersim-lighting", "raw/here", "--out", "out", "--size", 32, "--shading", "rgb")
    folder = ShardFolder("out")
    stored = folder.read(folder.rows()[0])
    assert folder.index.source == "hypersim"
    np.testing.assert_allclose(
        np.median(stored.shading[stored.mask], axis=0) / 65535, [1, 0.8 / 3.5 * 3, 0.4 / 3.5 * 3], rtol=1e-3
    )


def test_alexnet_is_kept_only_if_it_has_the_published_hash(server, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", "torch")
    (server.root / "alexnet-owt-7be5be79.pth").write_bytes(b"weights")
    with pytest.raises(FlowIIDError, match="does not hold torchvision's published weights"):
        fetch(server, "alexnet")
    assert not contents("torch")
    monkeypatch.setattr(lpips, "ALEXNET_SHA256", hashlib.sha256(b"weights").hexdigest())
    fetch(server, "alexnet")
    assert contents("torch") == {"hub/checkpoints/alexnet-owt-7be5be79.pth": b"weights"}


def test_a_download_resumes_in_the_next_run(server):
    content = os.urandom(3_000_000)
    serve_mit(server, {"MIT-intrinsic/data/box/mask.png": content})
    server.drops, server.requests, server.budget = True, 1, 1_000_000
    with pytest.raises(FlowIIDError, match="HTTP 503"):
        fetch(server, "mit")
    server.drops, server.sent, server.budget = False, 0, float("inf")
    fetch(server, "mit")
    assert Path("raw/here/MIT-intrinsic/data/box/mask.png").read_bytes() == content
    assert server.sent < 1_700_000


def test_mid_stays_zipped_and_says_where_its_albedo_is(server, capsys):
    (server.root / "multi_illumination_test_mip2_exr.zip").write_bytes(b"zip")
    fetch(server, "mid", "--split", "test")
    assert Path("raw/here/multi_illumination_test_mip2_exr.zip").read_bytes() == b"zip"
    assert "MIDIntrinsics" in capsys.readouterr().err
    with pytest.raises(FlowIIDError, match=r"by hand.*raw/here"):
        fetch(server, "arap")


def test_archives_stay_inside_and_bounded(server):
    serve_mit(server, {"../escaped": b"x"})
    with pytest.raises(FlowIIDError, match="outside"):
        fetch(server, "mit")
    assert not Path("raw/escaped").exists()
    with zipfile.ZipFile(server.root / "iiw-dataset-release-0.zip", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("zeros", bytes(20_000_000))
    with pytest.raises(FlowIIDError, match="expands past"):
        fetch(server, "iiw")


@pytest.mark.parametrize("ranges", [True, False])
def test_shards_load_from_a_url(server, shards, ranges):
    server.root, server.ranges = shards, ranges
    remote, local = ShardFolder(server.url), ShardFolder(shards)
    for row in local.rows()[:5]:
        np.testing.assert_array_equal(remote.read(row).albedo, local.read(row).albedo)
