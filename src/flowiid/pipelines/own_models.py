"""A user's own training command as a stage, and what it wrote as a method."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from flowiid.benchmarks.methods.declaration import Declaration
from flowiid.benchmarks.methods.spec import Request
from flowiid.common.errors import FlowIIDError, some
from flowiid.common.files import digest, file_digest
from flowiid.common.hashes import folder_digest
from flowiid.common.outputs import publish
from flowiid.common.places import work_folder
from flowiid.common.progress import say
from flowiid.common.shell import as_words, command_files, placeholders, run_command, script_hash, with_words
from flowiid.common.tracking import TrainingLog
from flowiid.common.user_code import located, module_hashes
from flowiid.pipelines.layout import MIXES, MODELS, PARAMS, SHARDS, STAMPS
from flowiid.pipelines.params import Params

_OURS = "out", "shards", "inputs", "images", "outputs"


def training_stamp(params: Params, name: str) -> dict[str, Any]:
    model, where = params.own_models[name], f"{PARAMS}: own_models.{name}"
    if "out" not in placeholders(model.train) & placeholders(model.method):
        raise FlowIIDError(f"{where}: both train and method need {{out}}, the folder that training writes.")
    if unknown := (placeholders(model.train) | placeholders(model.method)) - {*_OURS, *model.params}:
        raise FlowIIDError(f"{where} uses {{{min(unknown)}}}, which is not among its params.")
    if absent := [path for path in model.code if not Path(path).expanduser().exists()]:
        raise FlowIIDError(f"{where}.code names {some(absent)}, which does not exist.")
    code = command_files(model.train, model.params, Path()) | {
        path: script_hash(Path(path).expanduser()) for path in model.code
    }
    code.pop(PARAMS, None)  # a script may read it, and only its own section counts
    settings = {"train": model.train, "params": model.params}
    return {"settings": settings, "code": {path: digest(hashes)[:8] for path, hashes in code.items()}}


def train(params: Params, name: str) -> None:
    """The command writes in .work, where it finds its own files again after a kill."""
    model, out, data = params.own_models[name], MODELS / name, file_digest(MIXES / f"{name}.json")[:16]
    work = work_folder(out, file_digest(STAMPS / "own" / f"{name}.json"), data)
    (written := work / "out").mkdir(parents=True, exist_ok=True)
    words = {setting: as_words(value) for setting, value in model.params.items()}
    words |= {"out": [str(written)], "shards": [str(SHARDS / source) for source in params.sources_of(name)]}
    with TrainingLog(name, work, {"train": model.train, "params": model.params}, {"data": data}, enabled=True) as log:
        run_command(model.train, words, Path())
        if not any(written.iterdir()):
            raise FlowIIDError(f"The command of {name} wrote nothing to {{out}}.")
        _make_links_relative(written)
        log.tag("checkpoint", folder_digest(written))
    publish(written, out, "model")
    shutil.rmtree(work)


def _make_links_relative(folder: Path) -> None:
    """A link such as `last.pt` must still hold once its folder has moved."""
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        target = link.resolve()
        if not target.exists():
            say(f"The link {link.name} leads nowhere, and is left out.")
            link.unlink()
        elif target.is_relative_to(folder.resolve()):
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent.resolve()))


def request_for(params: Params, name: str) -> Request:
    model, out = params.own_models[name], MODELS / name
    declared = Declaration.parse(_filled(model.declare, model.params), f"{PARAMS}: own_models.{name}.declare")
    facts: dict[str, Any] = {
        "training_shards": declared.training_shards + [SHARDS / s for s in params.sources_of(name)]
    }
    if model.method.startswith(("cmd:", "python:")):  # nothing else says what these load
        facts["files"] = [*declared.files, out, *map(Path, model.code)]
    quote = shlex.quote if model.method.startswith("cmd:") else str
    words = {
        setting: list(map(quote, as_words(value)))
        for setting, value in (model.params | {"out": out.as_posix()}).items()
    }
    target = with_words(model.method, words)
    return Request(target, declared.model_copy(update=facts), settings={"params": model.params})


def _filled(value: Any, settings: dict[str, Any]) -> Any:
    """A value that is just `{width}` stands for that parameter, so that a sweep builds the network that it trained."""
    if isinstance(value, dict):
        return {name: _filled(item, settings) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, settings) for item in value]
    if not isinstance(value, str):
        return value
    text = with_words(value, {setting: as_words(given) for setting, given in settings.items()})
    return next((given for setting, given in settings.items() if value == f"{{{setting}}}"), text)


def method_stamp(params: Params, name: str) -> dict[str, Any]:
    """Return all that decides a trained model's scores, but for its weights, which may not exist yet."""
    request = request_for(params, name)
    kind, _, rest = str(request.target).partition(":")
    code = module_hashes(*located(rest.partition(":")[0], Path())) if kind in ("torch", "python") else {}
    if kind in ("torch", "python") and not code:
        raise FlowIIDError(f"{PARAMS}: own_models.{name}.method: there is no module named {rest.partition(':')[0]}.")
    named = (
        command_files(rest.replace(f"{MODELS.as_posix()}/{name}", "{out}"), request.facts.arguments, Path())
        if kind == "cmd"
        else {}
    )
    files = [script_hash(path) for path in request.facts.files if path != MODELS / name and path.exists()]
    return {"target": request.target, "identity": digest(code, named, files, request.facts.plain(), request.settings)}
