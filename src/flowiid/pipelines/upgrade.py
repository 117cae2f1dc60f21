"""Brings a workspace of release 0.1.0 up to date.

Every stamp has another form now, so DVC would run every stage again. Instead, the costly stages that were up to date
are recorded as up to date under the new pipeline, with the outputs that they have.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from flowiid.benchmarks.methods.spec import named_targets
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, write_atomic, write_json
from flowiid.common.hashes import content_hashes
from flowiid.common.listing import list_files
from flowiid.common.locks import exclusive
from flowiid.common.progress import say
from flowiid.common.receipts import IN_STAGE, Receipt
from flowiid.common.resources import TEMPLATE, VERSION
from flowiid.data.sources import SOURCES
from flowiid.models.checkpoint import Checkpoint
from flowiid.pipelines import stages
from flowiid.pipelines.check import write_stamps
from flowiid.pipelines.dvc_calls import open_repo
from flowiid.pipelines.graph import our_stages
from flowiid.pipelines.layout import MODELS, PIPELINE, PROTOCOLS, STAMPS, TRAINED, VERIFIED, WORK
from flowiid.pipelines.merge import merge_yaml
from flowiid.pipelines.params import Params
from flowiid.pipelines.profiles import add_new_sections, load_params
from flowiid.pipelines.raw_paths import known_paths
from flowiid.pipelines.release import FIRST_RELEASE, OUT_OF_DATE, UPGRADE_PLAN, release_of
from flowiid.pipelines.released_splits import pin_splits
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
    with exclusive(root / WORK, inside=True), chdir(root), patch.dict(os.environ, {IN_STAGE: "upgrade"}):
        params, paths = load_params(), known_paths()
        if subprocess.run(["git", "rev-parse"], capture_output=True, check=False).returncode:
            subprocess.run(["git", "init", "--quiet"], check=True)  # it came as a copy, and DVC needs git
        files = dict(_merged_files())
        if not UPGRADE_PLAN.exists():  # once dvc.yaml has changed, DVC can no longer tell
            write_json(UPGRADE_PLAN, _states(params, paths, rebuild))
        states = {address: fresh and not rebuild for address, fresh in json.loads(UPGRADE_PLAN.read_bytes()).items()}
        pin_splits(params, paths)
        add_new_sections(root)
        _write_files(files)
        kept = _take_over(params, stamp_texts(params, paths, partial(_stand_in, params)), states)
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
        if base != new and name.exists() and (mine := name.read_text("utf-8")) != new:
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


def _states(params: Params, paths: Mapping[str, Path], rebuild: bool) -> dict[str, bool]:
    """Return the stages whose outputs are as DVC recorded them, and whether each was up to date."""
    states = {}
    with open_repo() as repo:
        for stage in repo.index.stages:
            changes = {str(out): state for out in stage.outs for state in out.workspace_status().values()}
            ours, costly = "flowiid stage " in str(stage.cmd), _kind(stage.addressing) in _COSTLY
            at_risk = [out for out, state in changes.items() if state == "modified" or (costly and state == "deleted")]
            if at_risk and ours and stage.outs[0].hash_info and not (rebuild or stage.outs[0].persist):
                raise FlowIIDError(
                    f"{at_risk[0]} is not as dvc.lock records it. Move any files of your own out of it, run `dvc pull` "
                    "or `dvc checkout`, and upgrade again. Or pass --rebuild, and the next run makes everything anew."
                )
            if ours and not changes:
                # Its stamps of code are left out: that the code is another now is the reason for this upgrade.
                deps = [dep for dep in stage.deps if not str(dep).startswith(f"{STAMPS}/code")]
                states[stage.addressing] = not any(dep.status() for dep in deps)
    stale = [name for name in params.all_sources if name in paths and _data_changed(params, name, paths[name])]
    stale += [name for name in params.pretrained if _checkpoint_changed(params, name)]
    outdated = {f"{stage}@{name}" for name in stale for stage in (*_CONVERTING, "pretrained")}
    if not states.get("mix"):  # these were up to date only with shards that have changed since
        outdated |= {address for address in states if _kind(address) in ("vae", "flow")}
    return {address: fresh and address not in outdated for address, fresh in states.items()}


def _kind(address: str) -> str:
    return address.partition("@")[0]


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


def _take_over(params: Params, stamps: Mapping[Path, str], states: Mapping[str, bool]) -> list[str]:
    """Make the small outputs that the new stages add, record all in dvc.lock, and return the costly stages kept.

    A stage that was out of date is recorded too, so that its output can be restored, but under a false stamp.
    """
    nodes = {node.address: node for node in our_stages(params)}
    recorded = {address: states[address] for address in nodes if address in states and _kind(address) in _COSTLY}
    kept = [address for address, fresh in recorded.items() if fresh]
    for address in list(recorded):
        name, outs = address.partition("@")[2], nodes[address].outs
        for out in [MODELS / name] if TRAINED / name in outs else outs:
            if receipt := Receipt.read(out):  # DVC has just vouched for these files, so their hashes can be recorded
                Receipt.of(out, receipt.kind).write(out)
        if TRAINED / name in outs:
            shutil.rmtree(TRAINED / name, ignore_errors=True)
            Checkpoint.open((MODELS / name).absolute()).copy_weights(TRAINED / name)
            # A fine-tuned model's inference settings follow its base's, so they may be stale when its weights are not.
            fresh = recorded[address] and all(states.get(other) for other in _bases(params, name))
            recorded |= {
                other: fresh for other in nodes if other.startswith("configure") and other.endswith(f"@{name}")
            }
        elif _kind(address) in _CONVERTING and (recorded[address] or kept):
            stages.verify(params, name)
            recorded |= {other: True for other in nodes if other.startswith("verify") and other.endswith(f"@{name}")}
    if states.get("mix") and all((VERIFIED / name).exists() for name in params.mix):
        stages.mix(params)
        recorded["mix"] = True
    if states.get("collect"):
        stages.collect(params)
        # A benchmark whose data is not here could not run again.
        absent = [name for name, benchmark in params.benchmarks.items() if _lacks_data(params, benchmark.data)]
        scored = [f"{stage}@{name}" for stage in ("bench", "sweep") for name in absent]
        recorded |= {"collect": True} | {address: True for address in scored if states.get(address)}
    stale = {path for address, fresh in recorded.items() if not fresh for path in nodes[address].deps if path in stamps}
    write_stamps(params, {path: OUT_OF_DATE if path in stale else text for path, text in stamps.items()})
    with open_repo() as repo:
        for address in recorded:
            repo.commit(address, force=True, allow_missing=True)
    write_stamps(params, stamps)
    return kept


def _bases(params: Params, name: str) -> Iterator[str]:
    while name in params.finetunes:
        name = params.finetunes[name].base
        yield f"{'finetune' if name in params.finetunes else 'flow' if name in params.flows else 'pretrained'}@{name}"


def _lacks_data(params: Params, dataset: str) -> bool:
    return dataset not in params.renders and dataset not in known_paths()
