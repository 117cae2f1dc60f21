"""Brings a workspace of release 0.1.0 up to date.

Every stamp has another form now, so DVC would run every stage again. Instead, the costly stages that were up to date
are recorded as up to date under the new pipeline, with the outputs that they have.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

from flowiid.benchmarks.methods.spec import named_targets
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, write_atomic, write_json
from flowiid.common.hashes import content_hashes
from flowiid.common.listing import list_files
from flowiid.common.locks import exclusive
from flowiid.common.progress import say
from flowiid.common.resources import TEMPLATE, VERSION
from flowiid.data.sources import SOURCES
from flowiid.models.checkpoint import Checkpoint
from flowiid.pipelines import stages
from flowiid.pipelines.check import write_stamps
from flowiid.pipelines.dvc_calls import open_repo
from flowiid.pipelines.graph import our_stages
from flowiid.pipelines.layout import MODELS, PIPELINE, PROTOCOLS, SHARDS, STAMPS, TRAINED, WORK
from flowiid.pipelines.merge import merge_yaml
from flowiid.pipelines.params import Params
from flowiid.pipelines.profiles import load_params
from flowiid.pipelines.raw_paths import known_paths
from flowiid.pipelines.release import FIRST_RELEASE, UPGRADE_PLAN, release_of
from flowiid.pipelines.stamps import described, stamp_texts
from flowiid.pipelines.workspace import append_lines, find_workspace

# The files of that release's workspaces that differ from today's, each with .txt added so that DVC passes it over.
RELEASED = Path(__file__).parent / "released" / FIRST_RELEASE
_BACKUP = WORK / f"before-{VERSION}"
_CONVERTING = "convert", "convert-render", "convert-private"
_COSTLY = "render", *_CONVERTING, "vae", "flow", "pretrained", "finetune"
_UNKNOWN = f"as under {FIRST_RELEASE}"


def upgrade_workspace(rebuild: bool = False) -> None:
    """With `rebuild`, no output is taken over, and the next run makes them all again."""
    root = find_workspace()
    if release_of(root) == VERSION and not (root / UPGRADE_PLAN).exists():
        say("This workspace is up to date.")
        return
    with exclusive(root / WORK, inside=True), chdir(root):
        params, paths = load_params(), known_paths()
        if subprocess.run(["git", "rev-parse"], capture_output=True, check=False).returncode:
            subprocess.run(["git", "init", "--quiet"], check=True)  # it came as a copy, and DVC needs git
        files = dict(_merged_files())
        if rebuild or not UPGRADE_PLAN.exists():  # once dvc.yaml has changed, DVC can no longer tell
            write_json(UPGRADE_PLAN, [] if rebuild else sorted(_up_to_date(params, paths)))
        _write_files(files)
        write_stamps(params, stamp_texts(params, paths, lambda name, field: _stand_in(params, name, field)))
        kept = _take_over(params, set(json.loads(UPGRADE_PLAN.read_bytes())))
        pipeline = Path(PIPELINE).read_text("utf-8")
        for stamp in list_files(STAMPS):
            if stamp.suffix != ".json" and f"{STAMPS}/{stamp.name}" not in pipeline:
                Path(stamp.path).unlink()
        UPGRADE_PLAN.unlink()
    say(f"Kept as they are: {some(kept, 50) or 'no outputs'}.")
    say("The workspace is up to date. `flowiid run --dry` says what is left to run. Commit it when that has run.")


def template_files() -> list[Path]:
    folders = TEMPLATE / "pipelines", TEMPLATE / PROTOCOLS
    return [path.relative_to(TEMPLATE) for folder in folders for path in sorted(folder.glob("*.yaml"))] + [
        Path(PIPELINE)
    ]


def released_text(name: Path) -> str:
    stored = RELEASED / f"{name}.txt"
    return (stored if stored.exists() else TEMPLATE / name).read_text("utf-8")


def _merged_files() -> Iterator[tuple[Path, str]]:
    for name in template_files():
        base, new = released_text(name), (TEMPLATE / name).read_text("utf-8")
        if not name.exists():
            yield name, new
        elif base != new and (mine := name.read_text("utf-8")) != new:
            text, conflicts = merge_yaml(base, mine, new, name)
            if conflicts:
                say(f"{name}: this release changes {some(conflicts)}, and so did you. Yours stands.")
            yield name, text


def _write_files(files: Mapping[Path, str]) -> None:
    for name, text in files.items():
        if name.exists() and not (_BACKUP / name).exists():
            write_atomic(_BACKUP / f"{name}.txt", name.read_bytes())
        write_atomic(name, text)
    append_lines(Path(".gitignore"), ["/data/verified/"])
    append_lines(Path(".dvcignore"), (TEMPLATE / ".dvcignore").read_text("utf-8").splitlines())


def _up_to_date(params: Params, paths: Mapping[str, Path]) -> set[str]:
    """Return the stages that the earlier release would not have run again."""
    fresh = set()
    with open_repo() as repo:
        for stage in repo.index.stages:
            costly = stage.addressing.partition("@")[0] in _COSTLY
            states = {str(out): state for out in stage.outs for state in out.workspace_status().values()}
            # Its stamps of code are left out: that the code is another now is the reason for this upgrade.
            deps = [dep for dep in stage.deps if not str(dep).startswith(f"{STAMPS}/code")]
            if stage.changed_stage() and not costly:
                continue
            if (
                costly
                and (changed := [out for out, state in states.items() if state != "new"])
                and stage.outs[0].hash_info
            ):
                raise FlowIIDError(
                    f"{changed[0]} is not as dvc.lock records it. Move any files of your own out of it, run `dvc pull` "
                    "or `dvc checkout`, and upgrade again. Or pass --rebuild, and the next run makes everything anew."
                )
            if not states and not any(dep.status() for dep in deps):
                fresh.add(stage.addressing)
    stale = [name for name in params.all_sources if name in paths and _data_changed(params, name, paths[name])]
    stale += [name for name in params.pretrained if _checkpoint_changed(params, name)]
    outdated = {f"{stage}@{name}" for name in stale for stage in (*_CONVERTING, "pretrained")}
    if "mix" not in fresh:  # these were up to date only with shards that have changed since
        outdated |= {address for address in fresh if address.startswith(("vae@", "flow@"))}
    return fresh - outdated


def _released_stamp(name: str) -> str | None:
    return (STAMPS / name).read_text().strip() if (STAMPS / name).exists() else None


def _data_changed(params: Params, name: str, path: Path) -> bool:
    if SOURCES[params.conversion(name).kind].corpus:
        stamped: Any = [(file.name, file.sketch()) for file in list_files(path, archives=True)]
    else:
        stamped = sorted((file.name, content) for file, content in content_hashes(list_files(path)).items())
    return digest(stamped) != _released_stamp(f"data/{name}")


def _checkpoint_changed(params: Params, name: str) -> bool:
    source = params.pretrained[name]
    present = not Path(source).parent.parts or Path(source).expanduser().exists()
    return present and Checkpoint.open(source).digest() != _released_stamp(f"pretrained/{name}")


def _stand_in(params: Params, name: str, field: str) -> Any:
    """Return a stamp's field for what is not on this machine."""
    if field == "checkpoint":
        return described(Checkpoint.open((MODELS / name.partition("/")[2]).absolute()))
    if field == "methods":
        return {
            name: {"target": target, "identity": _UNKNOWN} for name, target in named_targets(params.methods).items()
        }
    return _UNKNOWN


def _take_over(params: Params, fresh: set[str]) -> list[str]:
    """Make the small outputs that the new stages add, record all in dvc.lock, and return the costly stages kept."""
    nodes = {node.address: node for node in our_stages(params)}
    recorded = [address for address in nodes if address in fresh and address.partition("@")[0] in _COSTLY]
    kept = list(recorded)
    for address, node in nodes.items():
        stage, _, name = address.partition("@")
        if stage.startswith("verify") and (SHARDS / name).exists() and fresh:
            stages.verify(params, name)
            recorded.append(address)
        elif address in kept and TRAINED / name in node.outs:
            shutil.rmtree(TRAINED / name, ignore_errors=True)
            Checkpoint.open((MODELS / name).absolute()).copy_weights(TRAINED / name)
            recorded += [other for other in nodes if other.startswith("configure") and other.endswith(f"@{name}")]
    if "mix" in fresh:
        stages.mix(params)
        recorded.append("mix")
    if "collect" in fresh:
        stages.collect(params)
        # A benchmark whose data is not here could not run again.
        absent = [name for name, benchmark in params.benchmarks.items() if _lacks_data(params, benchmark.data)]
        recorded += ["collect", *fresh & {f"{stage}@{name}" for stage in ("bench", "sweep") for name in absent}]
    with open_repo() as repo:
        for address in recorded:
            repo.commit(address, force=True)
    return kept


def _lacks_data(params: Params, dataset: str) -> bool:
    return dataset not in params.renders and dataset not in known_paths()
