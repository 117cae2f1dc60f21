"""The first stage. It finds mistakes before DVC deletes any output, and writes the stamps that other stages depend on.

A stamp is a short hash of something that DVC cannot track well: installed code, or raw data on another disk.
"""

import json
import uuid
from pathlib import Path

from flowiid.benchmarks.names import BASELINES, MARIGOLDS, installed_methods, named_targets, unknown_method
from flowiid.benchmarks.protocol import Protocol, protocol_path
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, file_digest, write_atomic, write_json
from flowiid.common.listing import File, list_files
from flowiid.common.resources import PACKAGE, TEMPLATE
from flowiid.models.checkpoint import BUILT_IN, Checkpoint
from flowiid.pipelines.datasets import known_paths, no_path
from flowiid.pipelines.params import Params
from flowiid.pipelines.places import workspace_root

STAMPS = Path("stamps")
# These are published once, compressed and hundreds of gigabytes large: any change shows in a name, a size or a block.
_CORPORA = "hypersim", "interiorverse", "mid"


def check(params: Params) -> None:
    protocols = {
        name: Protocol.load(protocol_path(b.protocol, Path("benchmarks/protocols")))
        for name, b in params.benchmarks.items()
    }
    methods = named_targets(params.methods)
    if clash := methods.keys() & set(params.models):
        raise FlowIIDError(f"params.yaml: methods repeats the model {some(clash)}. Every benchmark scores it already.")
    _check_training(params)
    stamps = {f"code/{name}": code_digest(f"flowiid.pipelines.stages.{name}") for name in ("render", "roster", "train")}
    templates = [*sorted((PACKAGE / "reports" / "templates").iterdir()), TEMPLATE / "benchmarks" / "published.yaml"]
    stamps["code/report"] = digest(
        code_digest("flowiid.pipelines.stages.report"), [file_digest(path) for path in templates]
    )
    for name in params.raw_datasets:
        stamps[f"data/{name}"] = _data_stamp(params, name)
    for name in [*params.renders, *params.all_sources]:
        code = code_digest("flowiid.pipelines.stages.convert", _reader(params.conversion(name).kind))
        stamps[f"convert/{name}"] = digest(code, stamps.get(f"data/{name}"))
    for name, model in params.pretrained.items():
        stamps[f"pretrained/{name}"] = Checkpoint.open(model).digest()
    external = {name: _method_stamp(target) for name, target in methods.items()}
    for name, benchmark in params.benchmarks.items():
        source = protocols[name].source or params.conversion(benchmark.data).kind
        data = [stamps.get(f"data/{dataset}") for dataset in (benchmark.data, benchmark.extra)]
        stamps[f"bench/{name}"] = digest(code_digest("flowiid.pipelines.stages.bench", _reader(source)), data, external)
        if _committed(f"bench/{name}") != stamps[f"bench/{name}"] and benchmark.data in (paths := known_paths()):
            from flowiid.benchmarks.selection import list_samples

            # An incomplete test set should not come to light after days of training.
            list_samples(
                protocols[name], paths[benchmark.data], source, paths.get(benchmark.extra or ""), benchmark.subset
            )
    for name, stamp in stamps.items():
        if _committed(name) != stamp:
            write_atomic(STAMPS / name, stamp + "\n")
    for folder in ("data/renders", "data/shards", "models"):  # `mix` and `collect` depend on them, even if empty
        Path(folder).mkdir(parents=True, exist_ok=True)


def _committed(name: str) -> str | None:
    return (STAMPS / name).read_text().strip() if (STAMPS / name).exists() else None


def _check_training(params: Params) -> None:
    for name, stages in (("vae", params.vaes), ("flow", params.flows), ("finetune", params.finetunes)):
        if stages:
            params.model.require_side(getattr(params, name).augment.crop, f"{name}.augment.crop")


def _reader(kind: str) -> str:
    known = sorted(path.stem for path in (PACKAGE / "data" / "sources").glob("[!_]*.py"))
    if kind not in known:
        raise FlowIIDError(f"params.yaml: there is no source of the kind {kind}. Choose from: {', '.join(known)}.")
    return f"flowiid.data.sources.{kind}"


def _data_stamp(params: Params, name: str) -> str:
    """Without a path the committed stamp stands, so a clone that lacks the raw data reruns nothing."""
    path = known_paths().get(name)
    if path is None:
        if not (committed := _committed(f"data/{name}")):
            raise no_path(name)
        return committed
    if params.conversion(name).kind in _CORPORA:
        return digest([(file.name, file.sketch()) for file in list_files(path, archives=True)])
    return _content_stamp(path)


def _content_stamp(path: Path) -> str:
    """Hash files in full, but each only once: hashes are remembered by size and time."""
    memory = (workspace_root() or Path()) / ".work" / "hashes" / f"{digest(path.resolve())}.json"
    known = json.loads(memory.read_bytes()) if memory.exists() else {}
    hashes, stamped = {}, []
    for file in list_files(path) if not path.is_file() else [File.at(path)]:
        status = Path(file.path).stat()
        state = f"{file.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        hashes[state] = known.get(state) or file_digest(Path(file.path))
        stamped.append((file.name, hashes[state]))
    if hashes != known:
        write_json(memory, hashes)
    return digest(stamped)


def _method_stamp(target: str) -> str | None:
    if target in BUILT_IN:
        return Checkpoint.open(target).digest()
    if (path := Path(target).expanduser()).exists():
        return _content_stamp(path)
    if target in BASELINES:
        return None
    if not (target.startswith("python:") or target in MARIGOLDS or target in installed_methods().names):
        raise unknown_method(target)
    return uuid.uuid4().hex  # only the benchmark can tell whether somebody's code has changed
