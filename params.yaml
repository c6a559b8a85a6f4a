# Each entry that names an `experiment` is a grid: `settings` hold for all its runs, and the lists under `vary` are
# crossed with each other and with the `cases`. The experiment's Settings class lists every setting and its default.

sum2:
  experiment: digits
  settings:
    task: sum
    samples: 10000
    epochs: 10
    decay: 0.5
    evaluate_at: [1, 2, 3, 4, 6, 8]
    reuse: [product, max]
    examples: 4
  vary:
    loss: [semantic, supervised]
    seed: [0, 1, 2]

losses:
  experiment: digits
  settings: {samples: 3000, epochs: 6, decay: 0.3}
  vary:
    task: [sum, max]
    loss: [semantic, top_3, top1_bce, godel, product, lukasiewicz, em, hard_em, annealed_em, straight_through, spigot]
    seed: [0, 1, 2]

max2:
  experiment: digits
  settings: {task: max, epochs: 100, evaluate_at: [20, 40]}
  vary:
    loss: [top1_bce, semantic]
    seed: [0, 1, 2, 3, 4]
  cases:
    - vary: {samples: [1024, 512], seed: [0, 1, 2]}
    - vary: {samples: [256, 128, 64]}

max2_uniform_targets:
  experiment: digits
  settings:
    task: max
    samples: 256
    epochs: 100
    evaluate_at: [20, 40]
    # sqrt((j + 1) / 10) - sqrt(j / 10) makes every maximum equally likely.
    ratios: [0.316228, 0.130986, 0.100509, 0.084733, 0.074651, 0.067490, 0.062063, 0.057767, 0.054256, 0.051317]
  vary:
    loss: [top1_bce, semantic]
    seed: [0, 1, 2, 3, 4]

scale:
  experiment: scale
  settings: &scale {learning_rate: 0.002, decay: 0.6, batch_size: 16}
  vary: {seed: [0, 1, 2]}
  cases:
    - {task: sum, size: 16, samples: 5000, epochs: 10}
    - {task: sum, size: 4, samples: 5000, epochs: 12}
    - {task: addition, size: 4, epochs: 6}
    - {task: addition, size: 1, epochs: 6, batch_size: 64}

scale_ceiling:
  experiment: scale
  tier: full
  settings:
    <<: *scale
    task: addition
    size: 4
    supervised: true
    also_test: [[addition, 1], [addition, 15], [addition, 100], [addition, 500],
                [sum, 4], [sum, 16], [sum, 64], [sum, 256], [sum, 1024]]
  vary: {seed: [0, 1, 2]}
  cases:
    - {epochs: 12}
    - {epochs: 25, augment: true}

scale_addition:
  experiment: scale
  tier: full
  settings: {<<: *scale, task: addition}
  vary: {seed: [0, 1, 2]}
  cases:
    - {size: 15, batch_size: 4, epochs: 12}
    - {size: 100, batch_size: 1, epochs: 12}
    - {size: 500, batch_size: 1, epochs: 20, learning_rate: 0.004}
    - {size: 4, epochs: 25, augment: true}
    - {size: 15, batch_size: 4, epochs: 25, augment: true}

scale_sums:
  experiment: scale
  tier: full
  settings: {<<: *scale, task: sum, samples: 5000, evaluate_at: [1, 2, 3, 4, 6, 8]}
  vary: {seed: [0, 1, 2]}
  cases:
    - {size: 64, epochs: 8}
    - {size: 256, epochs: 10, seed: 0}
    - {size: 1024, epochs: 4, seed: 0}

# Values for each notebook's `parameters` cell.
notebooks:
  01_sum2: {shown_sum: 7}
  03_losses: {reference_loss: semantic}
  07_max2: {matched_samples: 64}
  14_scale:
    ten_times: {SUM-64: SUM-640, MAX-5: MAX-50, addition-100: addition-1000}
