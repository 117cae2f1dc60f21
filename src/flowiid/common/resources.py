"""The version, and where the workspace template is: inside an installed wheel, or at the root of a checkout."""

from pathlib import Path

VERSION = "0.2.0.dev0"

PACKAGE = Path(__file__).parents[1]
TEMPLATE = PACKAGE / "workspace" if (PACKAGE / "workspace").is_dir() else PACKAGE.parents[1]
