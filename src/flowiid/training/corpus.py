"""What a training reads, and what its checkpoint records of that."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from flowiid.common.errors import FlowIIDError, some
from flowiid.data.loader import Portion
from flowiid.data.shards import ShardFolder
from flowiid.models.checkpoint import CheckpointInfo, Provenance

Mix = Mapping[str, float]  # shard folder or URL → weight


@dataclass(frozen=True)
class Corpus:
    training: list[Portion]
    validation: list[Portion]

    @classmethod
    def open(cls, mix: Mix, validation_scenes: list[str]) -> Self:
        """Test samples are never read."""
        training, validation, unknown = [], [], set(validation_scenes)
        for location, weight in mix.items():
            folder = ShardFolder(location)
            rows = folder.rows("train")
            unknown -= {row["scene"] for row in rows}
            training.append(Portion(folder, [row for row in rows if row["scene"] not in validation_scenes], weight))
            if held := folder.rows("val") + [row for row in rows if row["scene"] in validation_scenes]:
                validation.append(Portion(folder, held, weight))
        if unknown:
            raise FlowIIDError(f"validation_scenes names {some(sorted(unknown))}, which is not a training scene.")
        return cls(training, validation)

    @property
    def size(self) -> int:
        return sum(len(portion.rows) for portion in self.training)

    def digest(self) -> str:
        return ",".join(f"{portion.folder.digest()}×{portion.weight:g}" for portion in self.training)

    def recorded_in(self, info: CheckpointInfo) -> CheckpointInfo:
        """Add every frame that training and its validation see to what the model had seen before."""
        before = info.provenance or Provenance(
            scenes=info.training_scenes, datasets=[] if info.training_scenes else info.trained_on
        )
        scenes, unmarked = (_as_sets(names) for names in (info.training_scenes, before.scenes))
        marks = set(before.marks.split())
        for portion in self.training + self.validation:
            source = portion.folder.index.source
            for row in portion.rows:
                scenes[source].add(row["scene"])
                marks.update((row.get("marks") or "").split())
                if not row.get("marks"):
                    unmarked[source].add(row["scene"])
        names = [*info.trained_on, *(portion.folder.location.rpartition("/")[2] for portion in self.training)]
        return info.changed(
            trained_on=list(dict.fromkeys(names)),
            training_scenes=_as_lists(scenes),
            provenance=Provenance(marks=" ".join(sorted(marks)), scenes=_as_lists(unmarked), datasets=before.datasets),
        )


def _as_sets(names: Mapping[str, list[str]]) -> dict[str, set[str]]:
    return defaultdict(set, {source: set(scenes) for source, scenes in names.items()})


def _as_lists(names: Mapping[str, set[str]]) -> dict[str, list[str]]:
    return {source: sorted(scenes) for source, scenes in names.items()}
