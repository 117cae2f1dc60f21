"""Method SPECs as text. This loads no method, so checking a list of them is quick."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path

from flowiid.common.errors import FlowIIDError, some
from flowiid.models.checkpoint import BUILT_IN

# Each is a function of `methods.classical`.
BASELINES = (
    "constant-shading",
    "constant-albedo",
    "chromaticity",
    "retinex-gray",
    "retinex-color",
    "weiss",
    "weiss-retinex",
)
MULTI_IMAGE = "weiss", "weiss-retinex"
# Name → repository, and what its model card says that it was trained on.
MARIGOLDS = {
    "marigold-lighting": ("prs-eth/marigold-iid-lighting-v1-1", "Hypersim"),
    "marigold-appearance": ("prs-eth/marigold-iid-appearance-v1-1", "InteriorVerse"),
}


def installed_methods() -> EntryPoints:
    return entry_points(group="flowiid.methods")


def unknown_method(target: str) -> FlowIIDError:
    known = [*BASELINES, *BUILT_IN, *MARIGOLDS, *installed_methods().names]
    return FlowIIDError(f"{target} does not exist, and is not one of the methods: {', '.join(known)}.")


def split_spec(spec: str) -> tuple[str, str]:
    """A name may hold `=`, and so may a path: the target starts at the first `=` after which one is recognised."""
    cuts = [at for at, character in enumerate(spec) if character == "="]
    if not cuts:
        return Path(spec).name or spec, spec
    targets = {at: spec[at + 1 :] for at in cuts}
    cut = next(
        (at for at, text in targets.items() if text.startswith("python:") or Path(text).expanduser().exists()), cuts[-1]
    )
    if not spec[:cut].strip() or not targets[cut]:
        raise FlowIIDError(f"The method {spec} needs a name before its = and a path after it.")
    return spec[:cut], targets[cut]


def named_targets(specs: Iterable[str]) -> dict[str, str]:
    pairs = [split_spec(spec) for spec in specs]
    if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise FlowIIDError(f"Two methods are named {some(repeated)}. Name each with NAME=.")
    return dict(pairs)
