"""Typed settings, and the YAML and JSON files that hold them."""

import difflib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML, YAMLError

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.listing import File

MAX_YAML_BYTES = 2**20
MAX_VALUES = 200_000
MAX_NESTING = 16


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def parse(cls, values: object, origin: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = (_describe(problem, cls) for problem in error.errors(include_input=False))
            raise FlowIIDError(f"{origin}: {some(problems, 4)}.") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_json(File.at(path)) if path.suffix.lower() == ".json" else read_yaml(path), path)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Versioned(Settings):
    """Settings that users store. They carry the version of their format, and the default is the one that we write."""

    format: int = 1

    @classmethod
    def parse(cls, values: object, origin: object) -> Self:
        if isinstance(values, dict):
            current = cls.model_fields["format"].default
            stored = str(values.get("format", current))
            if stored not in map(str, range(1, current + 1)):
                raise FlowIIDError(
                    f"{origin} has format {stored}, and this flowiid reads up to format {current}. Upgrade flowiid."
                )
            values = values | {"format": int(stored)}
        return super().parse(values, origin)


def as_list(value: object) -> object:
    """Let one item, or none, stand for a list."""
    return [] if value is None else [value] if isinstance(value, str | Path) else value


def _describe(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        message = problem["msg"].removeprefix("Value error, ")
        return f"{name}: {message}" if name else message
    schema = model.model_json_schema()
    known = [key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())]
    word = str(problem["loc"][-1])
    close = difflib.get_close_matches(word.lower(), [key for key in known if key != word], 1)  # of another section
    return f"{name} is not a known setting" + (f" (did you mean {close[0]}?)" if close else "")


def read_json(file: File) -> Any:
    try:
        return json.loads(file.read())
    except (ValueError, RecursionError) as error:
        raise FlowIIDError(f"{file} is not valid JSON: {error}.") from error


def parse_yaml(text: str | bytes, origin: object) -> Any:
    if len(text) > MAX_YAML_BYTES:
        raise FlowIIDError(f"{origin} is larger than the limit of {MAX_YAML_BYTES >> 20} MiB for settings.")
    try:
        document = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}," if mark else ""
        raise FlowIIDError(f"{origin}{where} is not valid YAML: {getattr(error, 'problem', None) or error}.") from error
    # Aliases let a few lines stand for billions of values.
    level, count = [document], 0
    for _ in range(MAX_NESTING):
        groups = [
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        ]
        count += sum(map(len, groups))
        if count > MAX_VALUES:
            break
        if not (level := [value for group in groups for value in group]):
            return document
    raise FlowIIDError(f"{origin} is past the limit of {MAX_VALUES} values or {MAX_NESTING} levels of nesting.")


def read_yaml(path: Path) -> dict[str, Any]:
    document = parse_yaml(File.at(path).read(), path)
    if not isinstance(document, dict | None):
        raise FlowIIDError(f"{path} must hold settings, as lines of 'name: value'.")
    return document or {}


def yaml_text(document: object) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 120
    writer.dump(document, text)
    return text.getvalue()
