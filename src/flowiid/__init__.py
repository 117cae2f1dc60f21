"""The benchmark suite for intrinsic image decomposition: image = albedo × shading."""

from importlib import import_module
from typing import TYPE_CHECKING

from flowiid.common.resources import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from flowiid import metrics as metrics
    from flowiid.api.bench import bench as bench
    from flowiid.api.bench import load_results as load_results
    from flowiid.api.compare import compare as compare
    from flowiid.api.decompose import decompose as decompose
    from flowiid.api.extend import register as register
    from flowiid.api.report import report as report
    from flowiid.benchmarks.methods.function import declare as declare
    from flowiid.benchmarks.metrics import metric as metric
    from flowiid.benchmarks.metrics.pair import Pair as Pair
    from flowiid.benchmarks.results import Result as Result
    from flowiid.common.errors import FlowIIDError as FlowIIDError
    from flowiid.common.listing import list_files as list_files
    from flowiid.data.sample import Frame as Frame
    from flowiid.data.sample import Sample as Sample
    from flowiid.data.sources import Source as Source
    from flowiid.data.torch_dataset import Dataset as Dataset
    from flowiid.imaging.io import read_image as read_image
    from flowiid.imaging.io import read_mask as read_mask
    from flowiid.models.architecture import Architecture as Architecture
    from flowiid.models.architecture import ModelSettings as ModelSettings

_MODULES = {
    "Architecture": "models.architecture",
    "Dataset": "data.torch_dataset",
    "FlowIIDError": "common.errors",
    "Frame": "data.sample",
    "ModelSettings": "models.architecture",
    "Pair": "benchmarks.metrics.pair",
    "Result": "benchmarks.results",
    "Sample": "data.sample",
    "Source": "data.sources",
    "bench": "api.bench",
    "compare": "api.compare",
    "declare": "benchmarks.methods.function",
    "decompose": "api.decompose",
    "list_files": "common.listing",
    "load_results": "api.bench",
    "metric": "benchmarks.metrics",
    "read_image": "imaging.io",
    "read_mask": "imaging.io",
    "register": "api.extend",
    "report": "api.report",
}
__all__ = sorted([*_MODULES, "metrics"])


def __getattr__(name: str) -> object:
    """Import on first use, so that the command starts quickly."""
    if name == "metrics":
        return import_module("flowiid.metrics")
    if name not in _MODULES:
        raise AttributeError(f"module 'flowiid' has no attribute {name!r}")
    return getattr(import_module(f"flowiid.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
