"""Where raw datasets lie on this machine. The file is ignored by git, so no path enters dvc.lock."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import Field
from ruamel.yaml import YAML

from flowiid.common.errors import FlowIIDError, NotOnThisMachine
from flowiid.common.files import write_atomic
from flowiid.common.places import workspace_root
from flowiid.common.settings import Settings, yaml_text
from flowiid.pipelines.layout import RENDERS
from flowiid.pipelines.params import Params

PATHS = "paths.local.yaml"


class _Paths(Settings):
    data: dict[str, Path] = Field(default_factory=dict)


def known_paths() -> dict[str, Path]:
    root = workspace_root() or Path()
    stored = _Paths.load(root / PATHS).data if (root / PATHS).exists() else {}
    return {name: root / path.expanduser() for name, path in stored.items()}


def parse_paths(assignments: Iterable[str]) -> dict[str, Path]:
    paths = {}
    for assignment in assignments:
        name, _, path = assignment.partition("=")
        if not path:
            raise FlowIIDError(f"--data {assignment} needs the form NAME=PATH, such as mit=MIT-intrinsic.")
        paths[name] = Path(path).expanduser().resolve()
        if not paths[name].exists():
            raise FlowIIDError(f"{path} does not exist.")
    return paths


def save_paths(root: Path, paths: dict[str, Path]) -> None:
    """Add to the file, with whatever comments it has."""
    document = (YAML().load(root / PATHS) if (root / PATHS).exists() else None) or {}
    document.setdefault("data", {}).update({name: str(path) for name, path in paths.items()})
    write_atomic(root / PATHS, yaml_text(document))


def no_path(name: str) -> FlowIIDError:
    return NotOnThisMachine(f"The dataset {name} has no path on this machine. Run `flowiid run --data {name}=PATH`.")


def raw_folder(params: Params, name: str, paths: Mapping[str, Path] | None = None) -> Path:
    paths = known_paths() if paths is None else paths
    if name in params.renders:
        return RENDERS / name
    if name not in paths:
        if name in params.all_sources and params.all_sources[name].optional:
            raise NotOnThisMachine(f"{no_path(name)} Or pass --profile again, which leaves it out.")
        raise no_path(name)
    return paths[name]
