import subprocess
from pathlib import Path

import pandas as pd

from flowiid.api.report import report
from flowiid.cli.main import app

ROOT = Path(__file__).parents[1]


def flowiid(*arguments):
    """Run a command in this process, so that its error arrives as an exception."""
    app([str(argument) for argument in arguments], standalone_mode=False)


def shell(*arguments, check=True, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def replace_in(path, old, new):
    text = Path(path).read_text()
    assert old in text, f"{path} lacks {old}"
    Path(path).write_text(text.replace(old, new, 1))


def commit_all(folder="."):
    shell("git", "add", ".", cwd=folder)
    shell("git", "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-m", "All", cwd=folder)


def leaderboard(results, name="holdout"):
    """Return the site's table, by method. A method without a rank has 0."""
    table = pd.read_csv(report(results, "site").parent / f"tables/{name}.csv", index_col="Method")
    return table.fillna({"Rank": 0, "Marks": ""})


def figure(result, method, component="albedo", metric="lmse"):
    return result.summary.set_index(["method", "component", "metric"])["value"][method, component, metric]
