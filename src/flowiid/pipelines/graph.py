"""flowiid's stages in dvc.yaml, as some parameters spell them out. These need not be in params.yaml yet."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from flowiid.common.settings import read_yaml
from flowiid.pipelines.layout import PIPELINE
from flowiid.pipelines.params import Params

_VARIABLE = re.compile(r"\$\{([\w.]+)\}")


class Node(NamedTuple):
    address: str  # as DVC names it: `flow@flowiid-demo`
    deps: list[Path]
    outs: list[Path]


def our_stages(params: Params) -> Iterator[Node]:
    values = params.plain()
    for name, stage in read_yaml(Path(PIPELINE)).get("stages", {}).items():
        body = stage.get("do", stage)
        if "flowiid stage " not in str(body.get("cmd")):
            continue
        if "foreach" not in stage:
            yield _node(name, body, values)
            continue
        items = _value(str(stage["foreach"]).strip("${}"), values) or {}
        for key, item in items.items() if isinstance(items, dict) else zip(items, items, strict=True):
            yield _node(f"{name}@{key}", body, values | {"key": key, "item": item})


def _node(address: str, body: Mapping[str, Any], values: Mapping[str, Any]) -> Node:
    def paths(*sections: str) -> list[Path]:
        entries = [entry for section in sections for entry in body.get(section, [])]
        names = [next(iter(entry)) if isinstance(entry, dict) else entry for entry in entries]
        return [Path(_VARIABLE.sub(lambda found: str(_value(found[1], values) or found[0]), name)) for name in names]

    return Node(address, paths("deps"), paths("outs", "metrics"))


def _value(dotted: str, values: Any) -> Any:
    for part in dotted.split("."):
        values = values.get(part) if isinstance(values, dict) else None
    return values
