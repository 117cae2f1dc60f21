"""Where things lie in a workspace, as dvc.yaml says."""

from pathlib import Path

PARAMS, PIPELINE, LOCK = "params.yaml", "dvc.yaml", "dvc.lock"
STAMPS, WORK, PROTOCOLS = Path("stamps"), Path(".work"), Path("benchmarks/protocols")
PINS = Path("pipelines/splits")
RENDERS, SHARDS, VERIFIED = Path("data/renders"), Path("data/shards"), Path("data/verified")
MIX, MIXES, ROSTER = Path("data/mix.json"), Path("data/mixes"), Path("data/roster.json")
MODELS, TRAINED, VAE = Path("models"), Path("models/_trained"), Path("models/vae")
SCORES, SITE, PLOTS, METRICS = (Path("reports", name) for name in ("scores", "site", "plots", "metrics.json"))
