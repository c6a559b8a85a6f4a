# Merged over params.yaml to run the whole pipeline in a scratch folder. Lists are replaced.
core:
  sum2: &few
    settings: &small {samples: 64, epochs: 1, test_images: 200, test_samples: 100}
    vary: {seed: [0, 1]}
  end_to_end:
    settings: {<<: *small, new_samples: [16], head_epochs: 1}
    vary: {seed: [0, 1]}
  losses: *few
  max2: {<<: *few, cases: [{}, {task: sum}]}
  max2_uniform_targets: *few
  identifiability:
    <<: *few
    cases: [{task: xor, classes: 2}, {task: sum}, {task: product}]
  risk_transfer:
    settings: {<<: *small, epochs: 2}
    vary: {arity: [2, 3], seed: [0, 1]}
    cases: [{task: sum}, {task: max}]
  sample_sizes:
    settings: *small
    vary: {arity: [2], seed: [0, 1]}
    cases: [{samples: 32}, {}, {task: xor, classes: 8}]
  operators: *few
  random_sigma: *few
  unknown_sigma:
    <<: *few
    cases: [{arity: 2}, {arity: 2, shuffled: true}]
  hidden_clause: *few
  boolean_equations: *few
  datalog_sigma: *few
  top_k:
    settings: *small
    vary: {samples: [64], k: [2, null], seed: [0, 1]}
  pll:
    <<: *few
    cases: [{chance: 0.5}, {noise: parity}]
  unbiased:
    <<: *few
    cases: [{task: 2SUM}, {task: sum mod 3, loss: semantic}]
  class_bounds:
    settings: {partial_risks: [0.005, 0.01]}
    cases:
      - {task: max, vary: {uniform: [partial, hidden]}}
      - {task: sum}
  certificates: *few
  shortcuts: *few
  ratio_errors:
    settings: {sizes: [100, 1000], starts: 2}
    vary: {task: [MAX-3, control], seed: [0, 1]}
  mitigation:
    settings: {samples: 128, epochs: 1, validation_samples: 32, test_samples: 200}
    vary: {seed: [0, 1]}
    cases: [{training: SL, examples: 100}]
  vqa_digits:
    settings: {scenes: 8, training_queries: 32, epochs: 1, test_queries: 4}
    vary: {seed: [0]}
  scale:
    settings: {test_samples: 100, test_images: 200}
    vary: {seed: [0]}
    cases: [{task: sum, size: 4, samples: 32, epochs: 1}, {task: addition, size: 4, samples: 32, epochs: 1}]

# The test also turns off every live run, since those have tests of their own.
notebooks:
  learnability: {random_classifiers: 10}
  tutorial: {classes: 3, sample_count: 200, epochs: 2, seeds: 2}
  explorer: {weights: [5, 5]}
