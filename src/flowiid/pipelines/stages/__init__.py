"""The stages of dvc.yaml. A stage reruns when its module, or one that it imports, changes."""

from importlib import import_module

from flowiid.pipelines.profiles import load_params

MODULES = {
    "check": "check",
    "render": "render",
    "convert": "convert",
    "mix": "roster",
    "pretrained": "roster",
    "collect": "roster",
    "vae": "train",
    "flow": "train",
    "finetune": "train",
    "bench": "bench",
    "sweep": "bench",
    "report": "report",
    "track": "track",
}


def run_stage(stage: str, names: list[str]) -> None:
    getattr(import_module(f"{__name__}.{MODULES[stage]}"), stage)(load_params(), *names)
