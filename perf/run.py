"""Prints the table of docs/performance.md. Run it on an idle machine, in the activated environment.

python perf/run.py MIT_FOLDER [scoring|conversion|networks|large_sets|own_network|pipeline]...
"""

import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from flowiid.benchmarks.predict import hardware

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the stand-in datasets and the plain metrics


def main(mit: str, *parts: str) -> None:
    folder = Path(mit).resolve()
    print(f"On {hardware()}.\n\n| What | flowiid | Peak MB | Beside | Speed-up |\n|:--|--:|--:|:--|--:|")
    for part in parts or ("scoring", "conversion", "networks", "large_sets", "own_network", "pipeline"):
        with TemporaryDirectory() as scratch, chdir(scratch):
            import_module(part).measure(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
