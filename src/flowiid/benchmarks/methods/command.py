"""Any program as a method. It runs once, in its own environment, on a folder of inputs."""

import json
import re
import shutil
import time
from functools import partial
from pathlib import Path

from flowiid.benchmarks.inputs import Inputs, write_images
from flowiid.benchmarks.methods import Finished, Method
from flowiid.benchmarks.methods.adapter import file_hashes
from flowiid.benchmarks.methods.declaration import Declaration, Stated
from flowiid.benchmarks.methods.saved import folder_reader
from flowiid.common.code import code_digest
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, write_json
from flowiid.common.shell import as_words, command_files, placeholders, run_command

OUTPUTS = "outputs"
_FINISHED = "finished.json"
_READING = "output_space", "outputs", "form"  # a change to these needs no new run


def command_method(command: str, folder: Path, stated: Stated) -> Method:
    declaration, used = stated.over(Declaration()), placeholders(command)
    if OUTPUTS not in used or len(used & {"inputs", "images"}) != 1:
        raise FlowIIDError(f"cmd:{command} needs {{outputs}}, and one of {{inputs}} and {{images}}.")
    if declaration.multi_image:
        raise FlowIIDError("A command gets single images. A multi_image method must be a Python callable.")
    if declaration.seen_space != "linear" and not (declaration.output_space or declaration.color_space):
        raise FlowIIDError(f"It takes {declaration.seen_space} inputs, so it must declare its output_space too.")
    run = identity = None
    if declaration.version or declaration.files:  # we cannot see what it loads, so its word is needed
        feeding = {name: value for name, value in declaration.behaviour().items() if name not in _READING}
        run = digest(
            command,
            command_files(command, declaration.arguments, folder),
            feeding,
            file_hashes(declaration),
            code_digest(_run),
        )
        identity = digest(run, declaration.behaviour(), code_digest(_launch))
    return Method(declaration, identity, launch=partial(_launch, command, folder, declaration, run))


def _launch(
    command: str, folder: Path, declaration: Declaration, run: str | None, inputs: Inputs, work: Path
) -> Finished:
    """`run` is a hash of all that the program's files depend on, if that is known."""
    flat = "images" in placeholders(command)
    names = {key: _plain_name(at, key) if flat else key for at, key in enumerate(inputs.digests)}
    finished = json.loads((work / _FINISHED).read_bytes()) if (work / _FINISHED).exists() else {}
    if run is None or finished.get("run") != digest(run, inputs.digests):
        shutil.rmtree(work, ignore_errors=True)
        seconds = _run(command, folder, declaration, inputs, names if flat else None, work.absolute())
        write_json(work / _FINISHED, finished := {"run": digest(run, inputs.digests), "seconds": seconds})
    read = folder_reader(work / OUTPUTS, declaration, names, declaration.seen_space)
    return Finished(read, finished["seconds"] / len(names))


def _plain_name(number: int, key: str) -> str:
    """Published scripts look into no subfolder, and cut a name at its first dot."""
    return f"{number:05d}-{re.sub('[^A-Za-z0-9]+', '-', key)[-40:].strip('-')}"


def _run(
    command: str, folder: Path, declaration: Declaration, inputs: Inputs, names: dict[str, str] | None, work: Path
) -> float:
    space, given = declaration.seen_space, work / "inputs"
    suffix = declaration.input_format or ("exr" if space == "linear" else "png")
    (work / OUTPUTS).mkdir(parents=True)
    write_images(inputs, given, suffix, space, declaration.side_multiple or 1, names)
    words = {name: as_words(value) for name, value in declaration.arguments.items()}
    words |= {"inputs": [str(given)], "images": [str(given)], OUTPUTS: [str(work / OUTPUTS)]}
    started = time.perf_counter()
    run_command(command, words, folder)
    return time.perf_counter() - started
