"""Where the workspace template is: inside an installed wheel, or at the root of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
TEMPLATE = PACKAGE / "workspace" if (PACKAGE / "workspace").is_dir() else PACKAGE.parents[1]
