"""Runs a command that the user has written. What is filled into it stays text, and is never read by the shell."""

import codecs
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from flowiid.common.errors import FlowIIDError
from flowiid.common.user_code import file_hash, module_hashes

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_QUOTED_OR_NOT = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|(?:\\.|[^'"\\])+|.""", re.S)
_TAIL_CHARACTERS, _TAIL_LINES = 4000, 15
_GRACE_SECONDS = 3
_SCRIPTS = ".py", ".sh", ".m", ".jl", ".lua", ".yaml", ".yml", ".json", ".toml"


def placeholders(command: str) -> set[str]:
    return set(_PLACEHOLDER.findall(command))


def as_words(value: object) -> list[str]:
    """A list gives a word for each item. Other values are written as JSON has them."""
    return [
        item if isinstance(item, str) else json.dumps(item) for item in (value if isinstance(value, list) else [value])
    ]


def with_words(text: str, words: Mapping[str, Sequence[str]]) -> str:
    """Fill the placeholders in as plain text, for a path or a name."""
    return _PLACEHOLDER.sub(lambda found: " ".join(words.get(found[1], [found[0]])), text)


def command_files(command: str, values: Mapping[str, object], folder: Path) -> dict[str, object]:
    """Return hashes of the scripts and settings files that a command names, with the modules that they import."""
    text = with_words(command, {name: as_words(value) for name, value in values.items()})
    words = ["".join(parts) for parts in re.findall(r"""'([^']*)'|"([^"]*)"|([^\s'"=;&|()<>]+)""", text)]
    words += re.findall(r"[^\s'\"=;&|()<>]+", " ".join(word for word in words if " " in word))  # as after `sh -c`
    hashes: dict[str, object] = {}
    for before, word in zip(["", *words], words, strict=False):
        path = folder / os.path.expanduser(os.path.expandvars(re.sub(r"^\$\{?PWD\}?", ".", word)))  # noqa: PTH111
        if before == "cd":
            folder = path
        elif before == "-m" and word.replace(".", "_").isidentifier():
            hashes[word] = module_hashes(word, folder.absolute()) | module_hashes(f"{word}.__main__", folder.absolute())
        elif word.endswith(_SCRIPTS) and os.path.isfile(path):  # noqa: PTH113 (pathlib fails on a long word)
            hashes[word] = script_hash(path)
    return {word: found for word, found in hashes.items() if found}


def script_hash(path: Path) -> object:
    with suppress(FlowIIDError):  # it is for another Python
        if path.suffix == ".py" and (hashes := module_hashes(path.stem, path.absolute().parent)):
            return hashes
    return file_hash(path)


def run_command(command: str, words: Mapping[str, Sequence[str]], folder: Path) -> None:
    """Run it in `folder` and show its output. Each `{name}` of `words` stands for those words."""
    variables = {f"FLOWIID_{name}_{at}": word for name, texts in words.items() for at, word in enumerate(texts)}

    def filled(part: re.Match[str]) -> str:
        def reference(found: re.Match[str]) -> str:
            if found[1] not in words:
                return found[0]
            text = " ".join(f'"${{FLOWIID_{found[1]}_{at}}}"' for at in range(len(words[found[1]])))
            quote = part[0][0] if part[0][0] in "'\"" else ""
            return quote + text + quote  # steps out of the user's own quotes, and in again

        return _PLACEHOLDER.sub(reference, part[0])

    tail, decoder = "", codecs.getincrementaldecoder("utf-8")("replace")
    with subprocess.Popen(
        _QUOTED_OR_NOT.sub(filled, command),
        shell=True,
        cwd=folder,
        env=os.environ | variables | {"PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout is not None
        try:
            while chunk := os.read(process.stdout.fileno(), 2**16):
                print(text := decoder.decode(chunk), end="", file=sys.stderr, flush=True)
                tail = (tail + text)[-_TAIL_CHARACTERS:]
            process.wait()
        except BaseException:  # such as Ctrl-C
            _stop(process.pid)
            raise
    if process.returncode:
        last = "".join(f"\n  {line}" for line in tail.splitlines()[-_TAIL_LINES:])
        raise FlowIIDError(f"Its command failed with the status {process.returncode}: {command}{last}")


def _stop(pid: int) -> None:
    """End a process and all that it started: politely, and then not."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        family = [shell := psutil.Process(pid), *shell.children(recursive=True)]
        for end in (psutil.Process.terminate, psutil.Process.kill):
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    end(member)
            family = psutil.wait_procs(family, _GRACE_SECONDS)[1]
