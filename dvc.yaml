# `check` writes a stamp for each stage: its settings, and hashes of its code and its raw data. A stage depends on that
# stamp and on the stages before it, and on nothing else. See docs/pipeline.md.
vars:
  - flowiid_release: 0.2.0.dev0  # `flowiid upgrade` keeps this file in step with the package

stages:
  check:
    cmd: flowiid stage check
    always_changed: true
    params:
      - params.yaml:
    outs:
      - stamps: {cache: false, persist: true}

  render:
    foreach: ${renders}
    do:
      cmd: flowiid stage render ${key}
      deps: ["stamps/render/${key}.json"]
      outs: ["data/renders/${key}"]

  convert-render:
    foreach: ${renders}
    do:
      cmd: flowiid stage convert ${key}
      deps: ["stamps/convert/${key}.json", "data/renders/${key}"]
      outs: ["data/shards/${key}"]

  convert:
    foreach: ${sources}
    do:
      cmd: flowiid stage convert ${key}
      deps: ["stamps/convert/${key}.json"]
      outs: ["data/shards/${key}"]

  convert-private:
    foreach: ${private_sources}
    do:
      cmd: flowiid stage convert ${key}
      deps: ["stamps/convert/${key}.json"]
      outs:
        - data/shards/${key}: {push: false}

  verify:
    foreach: ${sources}
    do: &verify
      cmd: flowiid stage verify ${key}
      deps: ["stamps/verify/${key}.json", "data/shards/${key}"]
      outs: ["data/verified/${key}"]

  verify-render: {foreach: "${renders}", do: *verify}
  verify-private: {foreach: "${private_sources}", do: *verify}

  mix:
    cmd: flowiid stage mix
    deps: [stamps/mix.json, data/verified]
    outs:
      - data/mix.json: {cache: false, persist: true}

  vae:
    foreach: ${vaes}
    do:
      cmd: flowiid stage vae ${item}
      deps: ["stamps/vae/${item}.json", data/mix.json]
      outs: ["models/${item}"]

  flow:
    foreach: ${flows}
    do:
      cmd: flowiid stage flow ${key}
      deps: ["stamps/flow/${key}.json", data/mix.json, models/vae]
      outs: ["models/_trained/${key}"]

  pretrained:
    foreach: ${pretrained}
    do:
      cmd: flowiid stage pretrained ${key}
      deps: ["stamps/pretrained/${key}.json"]
      outs: ["models/${key}", "models/_trained/${key}"]

  finetune:
    foreach: ${finetunes}
    do:
      cmd: flowiid stage finetune ${key}
      deps: ["stamps/finetune/${key}.json", "models/_trained/${item.base}", "data/verified/${item.source}"]
      outs: ["models/_trained/${key}"]

  configure:
    foreach: ${flows}
    do: &configure
      cmd: flowiid stage configure ${key}
      deps: ["stamps/configure/${key}.json", "models/_trained/${key}"]
      outs: ["models/${key}"]

  configure-finetune: {foreach: "${finetunes}", do: *configure}

  own-mix:
    foreach: ${own_models}
    do:
      cmd: flowiid stage own_mix ${key}
      deps: ["stamps/own-mix/${key}.json", data/verified]
      outs:
        - data/mixes/${key}.json: {cache: false, persist: true}

  own:
    foreach: ${own_models}
    do:
      cmd: flowiid stage own ${key}
      deps: ["stamps/own/${key}.json", "data/mixes/${key}.json"]
      outs: ["models/${key}"]

  collect:
    cmd: flowiid stage collect
    deps: [stamps/collect.json, models, data/renders]
    outs:
      - data/roster.json: {cache: false, persist: true}

  bench:
    foreach: ${benchmarks}
    do:
      cmd: flowiid stage bench ${key}
      deps: ["stamps/bench/${key}.json", data/roster.json]
      outs: ["reports/scores/bench/${key}"]

  sweep:
    foreach: ${sweeps}
    do:
      cmd: flowiid stage sweep ${key}
      deps: ["stamps/sweep/${key}.json", data/roster.json]
      outs: ["reports/scores/sweep/${key}"]

  report:
    cmd: flowiid stage report
    deps: [stamps/report.json, reports/scores]
    outs: [reports/site, reports/plots]
    metrics: [reports/metrics.json]

  track:
    cmd: flowiid stage track
    deps: [reports/site]

plots:
  - reports/plots/ranking.csv: {template: bar_horizontal, x: error, y: method, title: The figure that ranks each table}
  - reports/plots/losses.csv: {template: scatter, x: step, y: loss, title: Training loss}
