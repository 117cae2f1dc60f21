"""Draws a shard folder."""

from pathlib import Path

import numpy as np

from flowiid.common.outputs import single_file
from flowiid.data.shards import ShardFolder
from flowiid.imaging.color import as_rgb, decode, encode_srgb
from flowiid.imaging.resize import resize_area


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
    with single_file(out) as scratch:
        figure.savefig(scratch, dpi=100)
