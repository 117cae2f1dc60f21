"""Writes a results folder. A user's own files in it, and tables that they have edited, are never removed."""

import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from flowiid.benchmarks.kept import PREDICTIONS
from flowiid.benchmarks.results import RESULT, Result, ResultRecord
from flowiid.common.errors import FlowIIDError
from flowiid.common.files import digest, file_digest, write_atomic
from flowiid.common.outputs import SharedFolder

_UNFINISHED = ".unfinished"  # <hash of a method's name>/<its scores' folder>, and a note of its predictions' folder
RUNS = "runs"  # <hash of a method's name>, with what its program wrote, until that has been scored
_TABLES = "scores.csv", "summary.csv"
_HASH = "[0-9a-f]" * 16
_OUR_FILE = re.compile(r"(scores|timing|calibration|remarks)\.json|[0-9a-f]{16}(\.npz|-[a-z-]+\.jpg)|\._.*")


class ResultsFolder:
    def __init__(self, out: Path) -> None:
        """Refuse a folder whose tables are somebody's own work. Lock it first."""
        self.out, self.files = out, SharedFolder(out, "results")
        self.earlier = ResultRecord.load(out / RESULT) if (out / RESULT).exists() else None
        for name in (name for name in _TABLES if not self.files.may_write(name)):
            # Release 0.1.0 left no receipt, and a kill may leave one behind the tables.
            if self.earlier is None or (out / name).read_bytes() != Result.open(out).csv_files()[name]:
                raise FlowIIDError(
                    f"{out / name} is not as flowiid wrote it, and would be replaced. Rename or delete it, or choose "
                    "another --out."
                )
            self.files.receipt.files[name] = [file_digest(out / name)]
            self.files.save_receipt()

    def work_folder(self, method: str, scores: str, predictions: str) -> Path:
        """Return where a trial writes. What an earlier method of this name left unfinished is of no more use."""
        work = self.out / _UNFINISHED / digest(method) / scores
        if not work.exists():
            shutil.rmtree(work.parent, ignore_errors=True)
        write_atomic(work.with_name(PREDICTIONS), predictions)
        return work

    def run_folder(self, method: str) -> Path:
        return self.out / RUNS / digest(method)

    def forget_run(self, method: str) -> None:
        shutil.rmtree(self.run_folder(method), ignore_errors=True)
        with suppress(OSError):
            (self.out / RUNS).rmdir()

    def finish(self, work: Path) -> None:
        remove_ours(folder := self.out / "methods" / work.name)
        folder.parent.mkdir(exist_ok=True)
        if folder.exists():
            shutil.copytree(work, folder, dirs_exist_ok=True)
        else:
            work.rename(folder)
        shutil.rmtree(work.parent)
        with suppress(OSError):
            (self.out / _UNFINISHED).rmdir()

    def commit(self, record: ResultRecord) -> None:
        write_atomic(self.out / RESULT, record.model_dump_json(indent=1))

    def tidy(self) -> Result:
        """Write the tables of the committed record, and remove what it no longer uses."""
        result = Result.open(self.out)
        for name, content in result.csv_files().items():
            self.files.write(name, content)
        self.files.save_receipt()
        _prune(self.out / "methods", {row.folder for row in result.record.methods.values()})
        _prune(self.out / "truth", {result.record.fingerprint})
        return result


def prune_predictions(store: Path, results: Iterable[Path]) -> None:
    """Delete the kept predictions that no row and no unfinished run of these results folders uses."""
    used: set[str | None] = set()
    for folder in results:
        used.update(note.read_text() for note in folder.glob(f"{_UNFINISHED}/*/{PREDICTIONS}"))
        if (folder / RESULT).exists():
            used.update(row.predictions for row in ResultRecord.load(folder / RESULT).methods.values())
    _prune(store, used)


def _prune(parent: Path, used: Collection[str | None]) -> None:
    for folder in parent.glob(f"{_HASH}/"):
        if folder.name not in used or not any(folder.iterdir()):
            remove_ours(folder)


def remove_ours(folder: Path) -> None:
    for path in folder.glob("*"):
        if _OUR_FILE.fullmatch(path.name) and path.is_file():
            path.unlink()
    with suppress(OSError):  # it holds somebody's note
        folder.rmdir()
