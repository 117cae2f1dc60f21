"""Records what a model has seen, from the shards that it was trained on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.common.errors import NotOnThisMachine
from flowiid.models.checkpoint import Provenance

if TYPE_CHECKING:
    from flowiid.data.tars import Row


def also_seen(
    scenes_before: Mapping[str, list[str]], before: Provenance, rows: Iterable[tuple[str, list["Row"]]]
) -> dict[str, Any]:
    """Take manifests' rows, each list with its source's name. Return `training_scenes` and `provenance` with them."""
    scenes, unmarked, marks = _as_sets(scenes_before), _as_sets(before.scenes), set(before.marks.split())
    for source, seen in rows:
        for row in seen:
            scenes[source].add(row["scene"])
            marks.update((row.get("marks") or "").split())
            if not row.get("marks"):
                unmarked[source].add(row["scene"])
    provenance = Provenance(marks=" ".join(sorted(marks)), scenes=_as_lists(unmarked), datasets=before.datasets)
    return {"training_scenes": _as_lists(scenes), "provenance": provenance}


def with_training_shards(declaration: Declaration) -> Declaration:
    """A method that names its shards is taken to have seen all of them but the test split."""
    if not (paths := declaration.training_shards):
        return declaration
    from flowiid.data.shards import ShardFolder

    if absent := next((path for path in paths if not path.exists()), None):
        raise NotOnThisMachine(f"It declares the training shards {absent}, which do not exist.")
    rows = [(folder.index.source, folder.rows("train") + folder.rows("val")) for folder in map(ShardFolder, paths)]
    before = declaration.provenance or Provenance(scenes=declaration.training_scenes, datasets=declaration.trained_on)
    names = declaration.trained_on or [path.resolve().name for path in paths]
    return declaration.model_copy(update=also_seen(declaration.training_scenes, before, rows) | {"trained_on": names})


def _as_sets(names: Mapping[str, list[str]]) -> dict[str, set[str]]:
    return defaultdict(set, {source: set(scenes) for source, scenes in names.items()})


def _as_lists(names: Mapping[str, set[str]]) -> dict[str, list[str]]:
    return {source: sorted(scenes) for source, scenes in names.items()}
