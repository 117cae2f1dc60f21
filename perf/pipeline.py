"""Start-up, training commands and DVC."""

from pathlib import Path

from measure import command_row, process, row


def measure(_mit: Path) -> None:
    command_row("`--help`", "--help")
    command_row("`init`", "init", "lab", "--profile", "tiny")
    command_row("`run`, every stage of the tiny profile", "run", cwd="lab")
    row("`dvc repro` with nothing to do", *process("dvc", "repro", cwd="lab"))
    common = "--profile", "demo", "--shards", "data/shards/rendered"
    for steps in (5, 50):
        command_row(
            f"`train vae`, demo size, {steps} steps",
            "train",
            "vae",
            *common,
            "--set",
            f"vae.steps={steps}",
            "--out",
            "v",
            cwd="lab",
        )
        arguments = "--vae", "v", "--set", f"flow.steps={steps}", "--out", "f"
        command_row(f"`train flow`, demo size, {steps} steps", "train", "flow", *common, *arguments, cwd="lab")
