"""DVC deletes a stage's outputs before it runs the stage. So those must hold nothing but what a stage wrote."""

from collections.abc import Mapping
from pathlib import Path

from flowiid.common.errors import FlowIIDError, some
from flowiid.common.receipts import Receipt, entries
from flowiid.pipelines.dvc_calls import locked_stages
from flowiid.pipelines.graph import our_stages
from flowiid.pipelines.layout import METRICS, SITE
from flowiid.pipelines.params import Params


def require_disposable_outputs(params: Params, paths: Mapping[str, Path]) -> None:
    inputs = [*paths.items(), *((name, Path(model).expanduser()) for name, model in params.pretrained.items())]
    for stage in our_stages(params):
        if stage.address == "check":  # its output persists
            continue
        for out in stage.outs:
            for name, path in inputs:
                if stage.address.endswith(f"@{name}") and path.resolve().is_relative_to(out.resolve()):
                    raise FlowIIDError(
                        f"{name} is read from {out}, which the stage {stage.address} writes, and DVC would delete it "
                        "first. Move it out of data/ and models/, and give its new path."
                    )
            if out.is_dir():
                _require_disposable(out, stage.address)
    if METRICS.exists() and not SITE.exists() and "report" not in locked_stages():
        raise FlowIIDError(f"The pipeline did not write {METRICS}, and DVC would delete it. Move it elsewhere.")


def _require_disposable(out: Path, stage: str) -> None:
    receipt, present = Receipt.read(out), list(entries(out))
    if receipt is None or not (receipt.by_stage or (not receipt.has_hashes and _is_locked(out))):
        theirs, what = present, "was not written by the pipeline"
    elif foreign := [name for name in present if name not in receipt.files]:
        theirs, what = foreign, "is your own"
    else:  # without hashes, `flowiid upgrade` has asked DVC
        theirs, what = receipt.edited(out, present) if receipt.has_hashes else [], "has been edited"
    if theirs:
        raise FlowIIDError(
            f"In {out}, {some(theirs, 3)} {what}, and DVC would delete it to run {stage}. Move or delete it."
        )


def _is_locked(out: Path) -> bool:
    return any(Path(held["path"]) == out for stage in locked_stages().values() for held in stage.get("outs", []))
