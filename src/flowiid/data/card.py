"""The dataset card, whose header tells `datasets.load_dataset` which shards make each split."""

from flowiid.common.settings import yaml_text
from flowiid.data.sample import SPLITS
from flowiid.data.shards import ShardIndex
from flowiid.data.sources import Source


def dataset_card(index: ShardIndex, source: Source) -> str:
    counts = {split: sum(e.samples for name, e in index.shards.items() if name.startswith(split)) for split in SPLITS}
    files = [{"split": split, "path": f"{split}/*.tar"} for split, count in counts.items() if count]
    header = {
        "license": source.license,
        "tags": ["webdataset"],
        "configs": [{"config_name": "default", "data_files": files}],
    }
    channels = 3 if index.recipe.shading == "rgb" else 1
    residual = "So is `image.npy`, and the residual is what it has beyond their product."
    image = residual if index.recipe.true_image else "The image is their product."
    return f"""---
{yaml_text(header)}---

# Albedo and shading from the `{index.source}` source

{source.credit} Licence: {source.license}.

Samples: {", ".join(f"{count} {split}" for split, count in counts.items())}. `manifest.parquet` lists them, and every
rejected frame with its reason.

`albedo.npy` (H×W×3) and `shading.npy` (H×W×{channels}) are linear 16-bit integers: divide by 65535. {image}
`mask.npy` marks the valid pixels. flowiid made them with this recipe:

```yaml
{yaml_text(index.recipe.plain())}```
"""
