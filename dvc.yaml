# Stages depend on small stamps, which `check` writes, in place of code and raw data. See docs/pipeline.md.
stages:
  check:
    cmd: flowiid stage check
    always_changed: true
    outs:
      - stamps: {cache: false, persist: true}

  render:
    foreach: ${renders}
    do:
      cmd: flowiid stage render ${key}
      deps: [stamps/code/render]
      params: ["renders.${key}"]
      outs: ["data/renders/${key}"]

  convert-render:
    foreach: ${renders}
    do:
      cmd: flowiid stage convert ${key}
      deps: ["stamps/convert/${key}", "data/renders/${key}"]
      params: [recipe]
      outs: ["data/shards/${key}"]

  convert:
    foreach: ${sources}
    do:
      cmd: flowiid stage convert ${key}
      deps: ["stamps/convert/${key}"]
      params: [recipe, "sources.${key}"]
      outs: ["data/shards/${key}"]

  convert-private:
    foreach: ${private_sources}
    do:
      cmd: flowiid stage convert ${key}
      deps: ["stamps/convert/${key}"]
      params: [recipe, "private_sources.${key}"]
      outs:
        - data/shards/${key}: {push: false}

  mix:
    cmd: flowiid stage mix
    deps: [stamps/code/roster, data/shards]
    params: [mix]
    outs:
      - data/mix.json: {cache: false, persist: true}

  vae:
    foreach: ${vaes}
    do:
      cmd: ${launcher} flowiid stage vae ${item}
      deps: [stamps/code/train, data/mix.json]
      params: [mix, vae, model.latent_channels, model.vae_widths, model.discriminator_width, model.guided]
      outs: ["models/${item}"]

  flow:
    foreach: ${flows}
    do:
      cmd: ${launcher} flowiid stage flow ${key}
      deps: [stamps/code/train, data/mix.json, models/vae]
      params: [mix, model, inference, flow, "flows.${key}"]
      outs: ["models/${key}"]

  pretrained:
    foreach: ${pretrained}
    do:
      cmd: flowiid stage pretrained ${key}
      deps: ["stamps/pretrained/${key}"]
      outs: ["models/${key}"]

  finetune:
    foreach: ${finetunes}
    do:
      cmd: ${launcher} flowiid stage finetune ${key}
      deps: [stamps/code/train, "models/${item.base}", "data/shards/${item.source}"]
      params: [finetune, "finetunes.${key}"]
      outs: ["models/${key}"]

  collect:
    cmd: flowiid stage collect
    deps: [stamps/code/roster, models, data/renders]
    params: [pretrained, flows, finetunes, benchmarks]
    outs:
      - data/roster.json: {cache: false, persist: true}

  bench:
    foreach: ${benchmarks}
    do:
      cmd: flowiid stage bench ${key}
      deps: ["stamps/bench/${key}", data/roster.json, "benchmarks/protocols/${item.protocol}.yaml"]
      params: [methods, "benchmarks.${key}"]
      outs: ["reports/scores/bench/${key}"]

  sweep:
    foreach: ${sweeps}
    do:
      cmd: flowiid stage sweep ${key}
      deps: ["reports/scores/bench/${key}/result.json", "stamps/bench/${key}"]
      params: ["sweeps.${key}"]
      outs: ["reports/scores/sweep/${key}"]

  report:
    cmd: flowiid stage report
    deps: [stamps/code/report, reports/scores]
    params: [benchmarks, sweeps]
    outs: [reports/site, reports/plots]
    metrics: [reports/metrics.json]

  track:
    cmd: flowiid stage track
    deps: [reports/site]

plots:
  - reports/plots/ranking.csv: {template: bar_horizontal, x: error, y: method, title: The figure that ranks each table}
  - reports/plots/losses.csv: {template: scatter, x: step, y: loss, title: Training loss}
