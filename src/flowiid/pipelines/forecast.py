"""Says which stages a run would rerun, and why, without changing the workspace."""

import json
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from flowiid.common.errors import some
from flowiid.pipelines.check import REPLACED, dvc_hash, folders_made
from flowiid.pipelines.dvc_calls import locked_stages, open_repo
from flowiid.pipelines.graph import Node, our_stages
from flowiid.pipelines.layout import STAMPS
from flowiid.pipelines.params import Params
from flowiid.pipelines.release import OUT_OF_DATE

_DATA = {
    "data": "its raw data changed",
    "checkpoint": "its checkpoint changed",
    "computed": "a metric has what it needs now",
    "traits": "a source or a model changed",
}


class Rerun(NamedTuple):
    stage: str
    certain: bool  # False: only if a stage before it gives another output
    reasons: list[str]


def forecast(params: Params, stamps: Mapping[Path, str]) -> list[Rerun]:
    """`stamps` are those that `check` would write."""
    locked, nodes = locked_stages(), {node.address: node for node in our_stages(params) if node.address != "check"}
    with open_repo() as repo:
        stages = {stage.addressing: stage for stage in repo.index.stages if stage.addressing != "check"}
        changes = {address: list(_changes_on_disk(stage, folders_made(params))) for address, stage in stages.items()}
        for address, stage in stages.items():
            if "flowiid stage " not in str(stage.cmd):  # the user's own
                nodes[address] = Node(address, *([_relative(x) for x in xs] for xs in (stage.deps, stage.outs)))
    before = {address: [other for other in nodes if _feeds(nodes[other], node)] for address, node in nodes.items()}
    reruns: dict[str, Rerun] = {}
    for address in TopologicalSorter(before).static_order():
        if address in stages and stages[address].frozen:
            continue
        if address not in locked and not (address in stages and stages[address].is_data_source):
            reasons = ["it has not run yet"]
        else:
            hashes = {Path(dep["path"]): dep.get("md5") for dep in locked.get(address, {}).get("deps", [])}
            own = [path for path in nodes[address].deps if path in stamps]
            reasons = [reason for path in own for reason in _stamp_changes(path, hashes.get(path), stamps[path])]
            absent = [f"{path} is missing" for path in nodes[address].outs if not path.exists()]
            reasons += changes.get(address, absent)
        if reasons:
            reruns[address] = Rerun(address, True, reasons)
        elif waiting := [other for other in before[address] if other in reruns]:
            reruns[address] = Rerun(address, False, [f"if the output of {some(waiting, 3)} changes"])
    return list(reruns.values())


def _relative(entry: Any) -> Path:
    path = Path(entry.fs_path)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _feeds(first: Node, second: Node) -> bool:
    return first is not second and any(
        out.is_relative_to(dep) or dep.is_relative_to(out) for out in first.outs for dep in second.deps
    )


def _changes_on_disk(stage: Any, folders: list[Path]) -> Iterator[str]:
    """What DVC itself sees. `check` has yet to renew the stamps, and to make those `folders` that are absent."""
    if stage.always_changed:
        yield "it runs every time"
    elif stage.changed_stage():
        yield "its command changed"
    for entry in (*stage.deps, *stage.outs):
        path = _relative(entry)
        if not path.is_relative_to(STAMPS) and (path.exists() or path not in folders):
            for state in entry.status().values():
                if isinstance(state, dict):  # parameters, by name
                    yield f"{some(state)} changed in {_relative(entry)}"
                else:
                    yield f"{_relative(entry)} is {'missing' if state == 'deleted' else state}"


def _stamp_changes(path: Path, locked_hash: str | None, text: str) -> Iterator[str]:
    if dvc_hash(text.encode()) == locked_hash:
        return
    held = (file.read_bytes() for file in (path, REPLACED / str(locked_hash)) if file.exists())
    if (earlier := next((content for content in held if dvc_hash(content) == locked_hash), None)) is None:
        yield "its settings, code or data changed"
        return
    if earlier.decode() == OUT_OF_DATE:
        yield "it was out of date before the upgrade"
        return
    old, new = (dict(_leaves(json.loads(stamp))) for stamp in (earlier, text))
    changed = sorted(place for place in old.keys() | new.keys() if old.get(place) != new.get(place))
    for place in changed:
        if place[0] in ("settings", "sweep"):
            yield f"{'.'.join(place[1:])}: {json.dumps(old.get(place))} → {json.dumps(new.get(place))}"
    if modules := sorted({place[-1].removeprefix("flowiid.") for place in changed if place[0] == "code"}):
        yield f"its code changed, in {some(modules, 4)}"
    if methods := sorted({place[1] for place in changed if place[0] == "methods"}):
        yield f"the method {some(methods, 4)} is new, gone, changed or without a version"
    yield from (reason for field, reason in _DATA.items() if any(place[0] == field for place in changed))


def _leaves(values: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(values, dict):
        for name, value in values.items():
            yield from _leaves(value, (*place, name))
    else:
        yield place, values
