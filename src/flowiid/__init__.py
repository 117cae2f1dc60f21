"""The benchmark suite for intrinsic image decomposition: image = albedo × shading."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flowiid.benchmarks.methods.function import declare
    from flowiid.common.errors import FlowIIDError
    from flowiid.pipelines.decompose import decompose
    from flowiid.pipelines.scoring import bench, compare, report

__all__ = ["FlowIIDError", "bench", "compare", "declare", "decompose", "report"]

_MODULES = {
    "FlowIIDError": "common.errors",
    "declare": "benchmarks.methods.function",
    "decompose": "pipelines.decompose",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'flowiid' has no attribute {name!r}")
    return getattr(import_module(f"flowiid.{_MODULES.get(name, 'pipelines.scoring')}"), name)
