"""Fetches, renders and converts datasets. Each goes on from where a killed run stopped."""

from collections.abc import Callable, Collection
from pathlib import Path

from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import file_digest, require_space
from flowiid.common.locks import exclusive
from flowiid.common.places import work_folder, workspace_root
from flowiid.common.progress import progress, say
from flowiid.data.data_settings import ConvertSettings, RenderSettings
from flowiid.data.fetch import Order
from flowiid.data.sample import SPLITS
from flowiid.data.sources import SOURCES, Source, list_frames


def fetch(
    name: str,
    folder: Path,
    scenes: Collection[str] = (),
    splits: Collection[str] = (),
    mirror: str | None = None,
    confirm: Callable[[], bool] = lambda: True,
    protocol: str | None = None,
) -> None:
    """Fetch what `folder` lacks. A `mirror` serves the makers' files, under their names, from one folder."""
    keys: list[str] = []
    if protocol:
        name, keys, splits = _needed_by(protocol, name, splits)
    if (plan := SOURCES[name].fetch) is None:
        raise FlowIIDError(f"The source {name} reads your own files, and has nothing to fetch.")
    if set(splits) - set(SPLITS):
        raise FlowIIDError("--split is train, val or test.")
    with exclusive(folder, inside=True):
        downloads = plan(Order(folder, scenes, splits, mirror, keys))
        total = sum(download.size for download in downloads)
        say(
            f"{name}: {total / 1e6:,.1f} MB to fetch into {folder}." if downloads else f"{folder} already holds it all."
        )
        require_space(folder, total)
        if downloads and confirm():
            with progress(f"fetch {name}, bytes", total) as advance:
                for download in downloads:
                    download.run(advance)


def _needed_by(name: str, dataset: str, splits: Collection[str]) -> tuple[str, list[str], Collection[str]]:
    """Return the source, the keys and the splits to fetch for a protocol."""
    from flowiid.benchmarks.protocol import load_protocol

    protocol = load_protocol(name, workspace_root())
    if SOURCES[kind := protocol.source or dataset].name != SOURCES[dataset].name:
        raise FlowIIDError(f"{protocol.name} is scored on {kind}, and not on {dataset}.")
    by_split = SOURCES[kind].corpus and protocol.samples.split  # the small datasets come whole
    return kind, protocol.samples.listed_keys() or [], splits or ([by_split] if by_split else [])


def fetch_alexnet(mirror: str | None = None) -> Path:
    """Fetch the weights that LPIPS needs, unless they are there."""
    from flowiid.benchmarks.metrics.lpips import ALEXNET_SHA256, ALEXNET_URL, alexnet_file

    if (path := alexnet_file()).exists():
        if file_digest(path) != ALEXNET_SHA256:
            raise FlowIIDError(f"{path} does not hold torchvision's published weights. Move it away, and fetch again.")
        return path
    remote, incoming = Order(path.parent, mirror=mirror).locate(ALEXNET_URL), path.with_name(f".{path.name}")
    with exclusive(path), progress("fetch alexnet, bytes", remote.size) as advance:
        remote.download(incoming, advance)
        if file_digest(incoming) != ALEXNET_SHA256:
            incoming.unlink()
            raise FlowIIDError(f"{remote.url} does not hold torchvision's published weights.")
        return incoming.replace(path)


def render(settings: RenderSettings, out: Path, workers: int | None = None) -> None:
    from flowiid.data.render.writer import render_dataset

    render_dataset(settings, out, work_folder(out, code_digest(render), settings.plain()), workers)


def convert(
    settings: ConvertSettings,
    raw: Path,
    out: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    source: Source | None = None,
) -> None:
    from flowiid.data.convert import convert_dataset
    from flowiid.data.shards import MANIFEST

    source, root = source or SOURCES[settings.kind], raw.resolve()
    frames = list_frames(source, root)
    if source.remark and (remark := source.remark(raw, frames)):
        say(remark)
    # How many bad frames are allowed changes no shard, so raising it keeps the finished ones.
    work = work_folder(out, code_digest(convert, *source.reading_code), settings.model_dump(exclude={"max_rejected"}))
    rows = convert_dataset(source, settings, root, frames, out, work, workers, scheduler)
    rejected = [row["rejected"] for row in rows if "rejected" in row]
    say(f"{out}: {len(rows) - len(rejected)} samples.")
    if rejected:
        say(f"{len(rejected)} rejected, as {MANIFEST} records. The first: {rejected[0]}")
