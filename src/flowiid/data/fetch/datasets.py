"""Where each dataset comes from, and what of it is needed."""

import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import exclusive, require_space
from flowiid.common.listing import File
from flowiid.common.progress import progress, say
from flowiid.data.fetch.archives import DAMAGE, target_of, unpack, write_member
from flowiid.data.fetch.http import Remote, RemoteReader
from flowiid.data.sources.hypersim import MEMBER, SPLIT_FILE, read_split_file

_HYPERSIM = "https://docs-assets.developer.apple.com/ml-research/datasets/hypersim/v1/scenes/{}.zip"
_HYPERSIM_SPLITS = f"https://raw.githubusercontent.com/apple/ml-hypersim/main/evermotion_dataset/analysis/{SPLIT_FILE}"
_MID = "https://data.csail.mit.edu/multilum/multi_illumination_{}_mip2_exr.zip"
_ARCHIVES = {
    "mit": "http://people.csail.mit.edu/rgrosse/intrinsic/intrinsic-data.tar.gz",
    "iiw": "http://labelmaterial.s3.amazonaws.com/release/iiw-dataset-release-0.zip",
}
_BY_HAND = {
    "arap": "ARAP is fetched by hand, from https://perso.liris.cnrs.fr/nicolas.bonneel/intrinsicstar/ground_truth/. "
    "Put each scene's images, _albedo, _shading and _alpha files in {}.",
    "interiorverse": "InteriorVerse is given out by its authors on a signed form (Zhu et al. 2022). "
    "Unpack dataset_85 and dataset_120, with train.txt, val.txt and test.txt, in {}.",
}
_MID_ALBEDO = "Fetch MID's albedo by hand, by the link at github.com/compphoto/MIDIntrinsics, and put it in {}."
_HEADER_BYTES = 1024  # room for a zip member's local header

Advance = Callable[[int], None]


@dataclass(frozen=True)
class _Job:
    size: int
    run: Callable[[Advance], None]


def fetch(
    name: str,
    folder: Path,
    scenes: Collection[str] = (),
    splits: Collection[str] = (),
    mirror: str | None = None,
    confirm: Callable[[], bool] = lambda: True,
) -> None:
    """Fetch what `folder` lacks. A `mirror` serves the makers' files, under their names, from one folder."""
    if name in _BY_HAND:
        raise FlowIIDError(_BY_HAND[name].format(folder))
    if name not in ("hypersim", "mid", *_ARCHIVES):
        raise FlowIIDError(
            f"There is no dataset named {name}. Choose from: hypersim, mid, {', '.join([*_ARCHIVES, *_BY_HAND])}."
        )
    if (scenes and name != "hypersim") or (splits and name in _ARCHIVES) or set(splits) - {"train", "val", "test"}:
        raise FlowIIDError("--scene is for hypersim. --split is train, val or test, for hypersim and mid.")

    def locate(url: str) -> Remote:
        return Remote.probe(f"{mirror.rstrip('/')}/{url.rpartition('/')[2]}" if mirror else url)

    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder):
        if name == "hypersim":
            jobs = _hypersim_jobs(folder, scenes, splits, locate)
        elif name == "mid":  # its validation rooms are in the training zip, and its zips are read as they are
            parts = sorted({"test" if split == "test" else "train" for split in splits or ("train", "test")})
            paths = {folder / _MID.format(part).rpartition("/")[2]: _MID.format(part) for part in parts}
            remotes = {path: locate(url) for path, url in paths.items() if not path.exists()}
            jobs = [_Job(remote.size, partial(remote.download, path)) for path, remote in remotes.items()]
        else:
            jobs = [] if _receipt(folder, name).exists() else [_archive_job(locate(_ARCHIVES[name]), folder, name)]
        total = sum(job.size for job in jobs)
        say(f"{name}: {total / 1e6:,.1f} MB to fetch into {folder}." if jobs else f"{folder} already holds it all.")
        require_space(folder, total)
        if jobs and confirm():
            with progress(f"fetch {name}, bytes", total) as advance:
                for job in jobs:
                    job.run(advance)
    if name == "mid":
        say(_MID_ALBEDO.format(folder))


def _receipt(folder: Path, name: str) -> Path:
    return folder / f".{name}.fetched"


def _archive_job(remote: Remote, folder: Path, name: str) -> _Job:
    def run(advance: Advance) -> None:
        if not (archive := folder / remote.url.rpartition("/")[2]).exists():
            remote.download(archive, advance)
        unpack(archive, folder)
        _receipt(folder, name).touch()
        archive.unlink()

    return _Job(remote.size, run)


def _hypersim_jobs(
    folder: Path, scenes: Collection[str], splits: Collection[str], locate: Callable[[str], Remote]
) -> list[_Job]:
    if not (folder / SPLIT_FILE).exists():
        locate(_HYPERSIM_SPLITS).download(folder / SPLIT_FILE, lambda _: None)
    released = {scene: split for (scene, _, _), split in read_split_file(File.at(folder / SPLIT_FILE)).items()}
    if unknown := set(scenes) - released.keys():
        raise FlowIIDError(f"Hypersim has no released scene {some(sorted(unknown))}.")
    wanted = [
        scene for scene, split in released.items() if not (scenes or splits) or scene in scenes or split in splits
    ]
    jobs = []
    with progress("read Hypersim's zip directories", len(wanted)) as advance:
        for scene in wanted:
            if not _receipt(folder, scene).exists():
                jobs.append(_scene_job(locate(_HYPERSIM.format(scene)), folder, scene))
            advance()
    return jobs


def _absent_members(archive: zipfile.ZipFile, folder: Path) -> dict[Path, zipfile.ZipInfo]:
    needed = {
        target_of(info.filename, info.file_size, folder): info
        for info in archive.infolist()
        if MEMBER.search(info.filename)
    }
    return {target: info for target, info in needed.items() if not target.exists()}


def _scene_job(remote: Remote, folder: Path, scene: str) -> _Job:
    """Take three of each frame's many files. A server that ignores ranges has to send the whole zip."""
    whole = folder / f".{scene}.zip"

    def run(advance: Advance) -> None:
        if not remote.ranges and not whole.exists():
            remote.download(whole, advance)
        reader = RemoteReader(remote)
        try:
            with zipfile.ZipFile(reader if remote.ranges else whole) as archive:
                for target, info in _absent_members(archive, folder).items():
                    if remote.ranges:
                        reader.prefetch(info.header_offset, info.compress_size + _HEADER_BYTES)
                        advance(info.compress_size)
                    write_member(archive.open(info), target)
        except DAMAGE as error:
            whole.unlink(missing_ok=True)
            raise FlowIIDError(f"{remote.url} is damaged. Fetch again.") from error
        _receipt(folder, scene).touch()
        whole.unlink(missing_ok=True)

    if not remote.ranges:
        return _Job(remote.size, run)
    try:
        with zipfile.ZipFile(RemoteReader(remote)) as archive:
            return _Job(sum(info.compress_size for info in _absent_members(archive, folder).values()), run)
    except DAMAGE as error:
        raise FlowIIDError(f"{remote.url} is not a zip file.") from error
