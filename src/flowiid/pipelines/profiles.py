"""Profiles, and the params.yaml that one becomes."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, write_atomic
from flowiid.common.progress import say
from flowiid.common.registry import load_listed_plugins
from flowiid.common.resources import TEMPLATE
from flowiid.common.settings import parse_yaml, read_yaml, yaml_text
from flowiid.models.architecture import changed_model
from flowiid.pipelines.layout import PARAMS
from flowiid.pipelines.params import Params

_HEADER = re.compile(r"# Written from the profile .* \((\w+)\)")
_HEADER_LINES = 2  # any other comment is the user's
_MAX_EXTENDS = 8
Values = dict[str, Any]


def merged(base: Values, changes: Values) -> Values:
    """Mappings merge key by key. An empty one replaces, which switches stages off, and `drop` removes its key."""
    result = dict(base)
    for key, value in changes.items():
        both = value and isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return {key: value for key, value in result.items() if value != "drop"}


def _changed(base: Values, changes: Values, root: Path) -> Values:
    """Merge whole sets of parameters. Their `model` follows its architecture, which a plugin may define."""
    result = merged(base, changes)
    load_listed_plugins(result, root)
    if changes.get("model") and isinstance(changes["model"], dict) and isinstance(base.get("model"), dict):
        result["model"] = merged({}, changed_model(base["model"], changes["model"]))
    return result


def _profile_values(name: str, root: Path, depth: int = 0) -> Values:
    folders = root / "pipelines", TEMPLATE / "pipelines"
    path = next((p for p in (*(folder / f"{name}.yaml" for folder in folders), Path(name)) if p.is_file()), None)
    if path is None:
        known = sorted({path.stem for folder in folders for path in folder.glob("*.yaml")})
        raise FlowIIDError(f"There is no profile named {name}. Choose from: {', '.join(known)}.")
    if depth > _MAX_EXTENDS:
        raise FlowIIDError(f"{path} extends more than {_MAX_EXTENDS} profiles. Do they extend each other?")
    values = read_yaml(path)
    parent = values.pop("extends", None)
    return _changed(_profile_values(str(parent), root, depth + 1) if parent else {}, values, root)


def load_profile(name: str, root: Path, available: Collection[str] | None = None) -> Params:
    """Load a profile. Optional sources that are not among the `available` datasets are left out."""
    values = _profile_values(name, root)
    params = Params.parse(values, f"The profile {name}")
    for source in [
        n
        for n, source in params.all_sources.items()
        if source.optional and available is not None and n not in available
    ]:
        say(f"{source} has no path, so this runs without it. To add it, pass --data {source}=PATH with --profile.")
        for section in ("sources", "private_sources", "mix"):
            values.get(section, {}).pop(source, None)
    return Params.parse(values, f"The profile {name}")


def with_changes(params: Params, assignments: Iterable[str], root: Path = Path()) -> Params:
    """Apply settings written as `flow.steps=100`."""
    values = params.plain()
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        if not equals:
            raise FlowIIDError(f"--set {assignment} needs the form NAME=VALUE.")
        change = parse_yaml(text, f"--set {path}")
        for key in reversed(path.split(".")):
            change = {key: change}
        values = _changed(values, change, root)
    return Params.parse(values, "--set")


def load_params(root: Path = Path()) -> Params:
    values = read_yaml(root / PARAMS)
    load_listed_plugins(values, root)
    params = Params.parse(values, PARAMS)
    if absent := [name for name in Params.model_fields if name not in values and name not in ("plugins", "own_models")]:
        raise FlowIIDError(
            f"{PARAMS} lacks {some(absent)}. DVC needs it whole: `flowiid run --profile NAME --force` rewrites it."
        )
    return params


def params_text(params: Params, profile: str) -> str:
    def styled(value: Any) -> Any:
        if isinstance(value, dict):
            return CommentedMap({key: styled(item) for key, item in value.items()})
        if isinstance(value, list) and not any(isinstance(item, str) for item in value):
            (value := CommentedSeq(value)).fa.set_flow_style()
        return value

    values = params.plain() | {"format": Params.model_fields["format"].default}
    header = f"# Written from the profile {Path(profile).stem} ({digest(values)}).\n"
    header += "# Edit it freely: docs/pipeline.md explains each setting.\n"
    return header + yaml_text(styled(values))


def add_new_sections(root: Path) -> None:
    """DVC needs each section that dvc.yaml names, and a file of format 1 lacks one. It stays as edited as it was."""
    values, text = read_yaml(path := root / PARAMS), path.read_text("utf-8")
    if "own_models" not in values and str(values.get("format")) == "1":
        complete: Values = values | {"own_models": {}}
        text = text.replace(f"({digest(values)})", f"({digest(complete)})", 1).rstrip("\n") + "\nown_models: {}\n"
        if parse_yaml(text, path) == complete:  # it is laid out as we wrote it
            write_atomic(path, text)


def require_unedited(root: Path) -> None:
    path = root / PARAMS
    if path.exists():
        text = path.read_text("utf-8", "replace")
        header, comments = _HEADER.search(text), re.findall(r"(?m)(?:^|\s)#", re.sub(r"'[^'\n]*'", "", text))
        if not header or header[1] != digest(read_yaml(path)) or len(comments) > _HEADER_LINES:
            raise FlowIIDError(
                f"{PARAMS} was edited, and --profile would overwrite it. Run without --profile, or add --force."
            )
