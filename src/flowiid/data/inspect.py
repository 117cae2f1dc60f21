"""Looks into a shard folder: checks it, and draws it."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import atomic, file_digest
from flowiid.common.parallel import core_count
from flowiid.data.shards import MANIFEST, ShardFolder
from flowiid.data.sources import require_disjoint
from flowiid.imaging.color import as_rgb, decode, encode_srgb
from flowiid.imaging.resize import resize_area


def verify(root: Path) -> Counter[str]:
    """Check checksums, counts, splits and the card. Count the samples in each split, and the rejected frames."""
    from webdataset.tariterators import group_by_keys, tar_file_expander

    folder = ShardFolder(root)
    rows = folder.rows()
    listed = Counter(row["shard"] for row in rows)

    def problem(name: str) -> str | None:
        entry, path = folder.index.shards[name], root / name
        if not path.is_file():
            return f"{name} is missing"
        if file_digest(path) != entry.sha256:
            return f"{name} fails its checksum"
        with path.open("rb") as stream:  # count as a user's loader would
            held = sum(1 for _ in group_by_keys(tar_file_expander([{"url": name, "stream": stream}])))
        return (
            None
            if held == entry.samples == listed[name]
            else f"{name} holds {held} samples, and the manifest lists {listed[name]}"
        )

    splits: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        splits[row["scene"]] |= {row["split"], row["shard"].partition("/")[0]}
    require_disjoint(splits, root)
    with ThreadPoolExecutor(core_count()) as pool:
        problems = list(filter(None, pool.map(problem, folder.index.shards)))
    present = {path.relative_to(root).as_posix() for path in root.glob("*/[!.]*.tar")}
    problems += [
        f"{name} is not in the index" for name in sorted((present | listed.keys()) - folder.index.shards.keys())
    ]
    if file_digest(root / MANIFEST) != folder.index.manifest_sha256:
        problems.append(f"{MANIFEST} fails its checksum")
    if not problems and _files_by_card(root) != folder.index.shards.keys():
        problems.append("README.md does not give `datasets` these shards")
    if problems:
        raise FlowIIDError(f"{root}: {some(problems)}. Convert or pull it again.")
    return Counter([row["split"] for row in rows] + ["rejected"] * (len(folder.manifest) - len(rows)))


def _files_by_card(root: Path) -> set[str]:
    import datasets

    splits = datasets.load_dataset_builder(str(root.resolve())).config.data_files
    return {f"{split}/{Path(file).name}" for split, files in splits.items() for file in files}


def preview(root: Path, out: Path, columns: int = 10) -> None:
    """Draw an even spread of samples, above histograms of their pixels and of the whole manifest."""
    from matplotlib.figure import Figure

    folder = ShardFolder(root)
    rows = folder.rows()
    tiles, albedos, shadings = [], [], []
    for index in np.linspace(0, len(rows) - 1, min(len(rows), 2 * columns)).astype(int):
        stored = folder.read(rows[index])
        albedo, shading = decode(stored.albedo, "linear"), decode(stored.shading, "linear")
        tiles.append(
            np.vstack([resize_area(layer, (160, 160)) for layer in (albedo * shading, albedo, as_rgb(shading))])
        )
        albedos.append(albedo[stored.mask].ravel()[::7])
        shadings.append(shading[stored.mask].ravel()[::7])
    columns = min(columns, len(tiles))
    tiles += [np.ones_like(tiles[0])] * (-len(tiles) % columns)
    sheet = np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
    figure = Figure((14, 11), layout="constrained")
    above, below = figure.subfigures(2, height_ratios=(4.5, 1))
    axes = above.subplots()
    axes.imshow(encode_srgb(sheet))
    axes.set(title=f"{len(rows)} samples from {folder.index.source}: image, albedo and shading", xticks=[], yticks=[])
    histograms = {
        "albedo, samples shown": np.concatenate(albedos),
        "shading, samples shown": np.concatenate(shadings),
        "log10 of the tonemap scale": np.log10([row["tonemap_scale"] for row in rows]),
        "valid share": [row["valid_share"] for row in rows],
    }
    for axes, (title, values) in zip(below.subplots(1, 4), histograms.items(), strict=True):
        axes.hist(values, 40, range=None if "log" in title else (0, 1))
        axes.set(title=title, yticks=[])
    with atomic(out) as scratch:
        figure.savefig(scratch, dpi=100)
