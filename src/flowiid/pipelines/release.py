"""Which release of flowiid a workspace belongs to."""

import re
from pathlib import Path

from packaging.version import InvalidVersion, Version

from flowiid.common.errors import FlowIIDError
from flowiid.common.resources import VERSION
from flowiid.pipelines.layout import PIPELINE, WORK

FIRST_RELEASE = "0.1.0"  # its dvc.yaml does not say
UPGRADE_PLAN = WORK / "upgrade.json"  # there while an upgrade is unfinished
OUT_OF_DATE = '{"upgraded": "and still to run"}\n'  # the stamp under which an upgrade records such a stage's output


def release_of(root: Path) -> str:
    found = re.search(r"flowiid_release: *['\"]?([\w.]+)", (root / PIPELINE).read_text("utf-8"))
    release = found[1] if found else FIRST_RELEASE
    try:
        if Version(release) > Version(VERSION):
            raise FlowIIDError(f"This workspace is of flowiid {release}, and this is {VERSION}. Upgrade flowiid.")
    except InvalidVersion as error:
        raise FlowIIDError(f"{root / PIPELINE}: the flowiid_release {release} is not a version.") from error
    return release


def require_current(root: Path) -> None:
    if (root / UPGRADE_PLAN).exists():
        raise FlowIIDError("This workspace's upgrade was interrupted. Type `flowiid upgrade` to finish it.")
    if (release := release_of(root)) != VERSION:
        raise FlowIIDError(
            f"This workspace is of flowiid {release}. Type `flowiid upgrade` first: it keeps your edits and your "
            "results, and retrains nothing."
        )
