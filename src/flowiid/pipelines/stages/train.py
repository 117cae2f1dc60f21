"""The training stages."""

from pathlib import Path

from flowiid.pipelines.params import Params
from flowiid.pipelines.training import jobs


def _shards(params: Params) -> jobs.Mix:
    return {f"data/shards/{name}": weight for name, weight in params.mix.items()}


def vae(params: Params, name: str) -> None:
    jobs.train_vae(params.model, params.vae, _shards(params), Path("models", name))


def flow(params: Params, name: str) -> None:
    config, settings = params.variant(name)
    jobs.train_flow(config, params.inference, settings, _shards(params), Path("models/vae"), Path("models", name))


def finetune(params: Params, name: str) -> None:
    job = params.finetunes[name]
    jobs.finetune(
        params.finetune,
        {f"data/shards/{job.source}": 1.0},
        Path("models", job.base),
        Path("models", name),
        **job.inference,
    )
