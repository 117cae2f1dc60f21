"""Carries a release's changes into a YAML file that the user has edited too."""

import json
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, YAMLError

from flowiid.common.errors import FlowIIDError
from flowiid.common.settings import parse_yaml, yaml_text

_ABSENT: Any = object()


def merge_yaml(base: str, mine: str, new: str, origin: object) -> tuple[str, list[str]]:
    """Return `mine` with the changes from `base` to `new`, and the settings that both changed, where mine stand."""
    if mine == base:
        return new, []
    reader = YAML()
    reader.preserve_quotes = True
    try:
        document = reader.load(mine)
    except YAMLError as error:
        raise FlowIIDError(f"{origin} is not valid YAML. Mend it, and upgrade again.") from error
    if not isinstance(document, dict):
        raise FlowIIDError(f"{origin} holds no settings. Restore or delete it, and upgrade again.")
    # Through JSON, so that what an alias shares is copied.
    before, after = (json.loads(json.dumps(parse_yaml(text, origin))) for text in (base, new))
    conflicts = list(_merge(before, document, after, ""))
    return yaml_text(document), conflicts


def _merge(base: dict[str, Any], mine: dict[str, Any], new: dict[str, Any], prefix: str) -> Iterator[str]:
    for key in [key for key in base | new if base.get(key, _ABSENT) != new.get(key, _ABSENT)]:
        was, own, now = (values.get(key, _ABSENT) for values in (base, mine, new))
        if own == now:
            continue
        if own == was and now is _ABSENT:
            del mine[key]
        elif own == was:
            mine[key] = now
        elif all(isinstance(value, dict) for value in (was, own, now)):
            yield from _merge(was, own, now, f"{prefix}{key}.")
        elif isinstance(own, list) and all(isinstance(value, list) or value is _ABSENT for value in (was, now)):
            was, now = ([] if value is _ABSENT else value for value in (was, now))
            added = [item for item in now if item not in was and item not in own]
            mine[key] = added + [item for item in own if item in now or item not in was]
        elif all(isinstance(value, str) for value in (was, own, now)) and (was in own or now in own):
            mine[key] = own.replace(was, now)  # such as a command that the user has wrapped in another
        else:
            yield f"{prefix}{key}"
