"""The benchmark stages."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from flowiid.benchmarks.methods.network import network_method
from flowiid.benchmarks.methods.spec import Target
from flowiid.benchmarks.names import named_targets
from flowiid.benchmarks.protocol import Protocol, protocol_path
from flowiid.benchmarks.runner import run_benchmark
from flowiid.benchmarks.selection import select
from flowiid.common.files import atomic_folder
from flowiid.pipelines.datasets import raw_folder
from flowiid.pipelines.params import Params
from flowiid.pipelines.places import scores_folder


def _score(params: Params, name: str, targets: Mapping[str, Target], out: Path) -> None:
    benchmark = params.benchmarks[name]
    protocol = Protocol.load(protocol_path(benchmark.protocol, Path("benchmarks/protocols")))
    source = protocol.source or params.conversion(benchmark.data).kind
    extra = raw_folder(params, benchmark.extra) if benchmark.extra else None
    test_set = select(protocol, raw_folder(params, benchmark.data), source, extra, benchmark.subset)
    # DVC deletes `out` first, so known scores wait elsewhere.
    kept = Path(".work", *out.parts[1:])
    run_benchmark(test_set, targets, kept, keep_others=False)
    with atomic_folder(out, "results") as folder:
        shutil.copytree(kept, folder, dirs_exist_ok=True)


def bench(params: Params, name: str) -> None:
    changes = params.benchmarks[name].inference
    ours = {model: network_method(model, f"models/{model}", **changes) for model in params.models}
    _score(params, name, ours | named_targets(params.methods), scores_folder("bench", name))


def sweep(params: Params, name: str) -> None:
    model, changes = params.sweeps[name].model, params.benchmarks[name].inference
    labels = {f"{model}, {steps} steps": steps for steps in params.sweeps[name].steps}
    targets = {
        label: network_method(label, f"models/{model}", **changes | {"steps": steps}) for label, steps in labels.items()
    }
    _score(params, name, targets, scores_folder("sweep", name))
