"""Which of a benchmark's scenes a method was trained on."""

from flowiid.benchmarks.methods import Declaration
from flowiid.benchmarks.selection import TestSet


def seen_scenes(declaration: Declaration, test_set: TestSet) -> list[str]:
    source = test_set.source
    listed = {name.lower(): scenes for name, scenes in declaration.training_scenes.items()}
    if source.name in listed:
        trained = {scene.lower() for scene in listed[source.name]}
        return sorted(scene for scene in test_set.scenes if scene.lower() in trained)
    if source.name not in map(str.lower, declaration.trained_on):
        return []
    # It names the dataset and no scenes: take it to have seen the training split, or all of a dataset without one.
    return sorted({frame.scene for frame in test_set.frames if source.test_only or frame.split != "test"})
