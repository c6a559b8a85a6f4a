# Merged over params.yaml to run the whole pipeline in a scratch folder. Lists are replaced.
sum2:
  settings: {samples: 64, epochs: 2, test_images: 200}
  vary: {seed: [0, 1]}
losses:
  settings: {samples: 32, epochs: 1, test_images: 200}
  vary: {seed: [0, 1]}
max2:
  settings: {epochs: 3, evaluate_at: [1, 2], test_images: 200}
  vary: {seed: [0, 1]}
  cases: [{samples: 16}, {samples: 32}]
max2_uniform_targets:
  settings: {samples: 32, epochs: 3, test_images: 200}
  vary: {seed: [0, 1]}
scale:
  settings: {test_samples: 100}
  vary: {seed: [0]}
  cases:
    - {task: sum, size: 4, samples: 32, epochs: 1}
    - {task: addition, size: 4, samples: 32, epochs: 1}

identifiability:
  settings: {test_images: 200, samples: 64, epochs: 1}
  cases:
    - {task: xor, classes: 2, vary: {seed: [0, 1]}}
    - {vary: {task: [sum, product], seed: [0, 1]}}
risk_transfer:
  settings: {test_images: 200, samples: 64, epochs: 2}
  vary: {arity: [2, 3], seed: [0, 1]}
  cases: [{task: sum}, {task: max}]
operators:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {seed: [0, 1]}
random_sigma:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {seed: [0, 1]}
unknown_sigma:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {arity: [2], seed: [0, 1]}
hidden_clause:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {seed: [0, 1]}
boolean_equations:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {seed: [0, 1]}
top_k:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {k: [2, null], seed: [0, 1]}
pll:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {seed: [0, 1]}
  cases: [{chance: 0.5}, {noise: parity}]
unbiased:
  settings: {samples: 64, epochs: 1, test_samples: 100}
  vary: {seed: [0, 1]}
  cases: [{task: 2SUM}, {task: sum mod 3, loss: semantic}]
class_bounds:
  settings: {partial_risks: [0, 0.01]}
  cases:
    - {task: max, vary: {uniform: [partial, hidden]}}
    - {task: sum}
certificates:
  settings: {samples: 64, epochs: 1, test_samples: 200}
  vary: {seed: [0, 1]}
coverage:
  settings: {trials: 3, classes: 2}
  vary: {seed: [0, 1]}

ratio_errors:
  settings: {sizes: [100, 1000], starts: 2}
  vary: {task: [MAX-3, Smallest Parent], seed: [0, 1]}
mitigation:
  settings: {samples: 128, epochs: 1, validation_samples: 32, test_samples: 200}
  vary: {arity: [3], seed: [0, 1]}
  cases:
    - {training: SL, examples: 100}
    - vary: {training: [recommended, augmented, RECORDS, LP(ALG1), SL(control), exact, supervised]}

vqa_digits:
  settings: {scenes: 8, training_queries: 32, epochs: 1, test_queries: 4}
  vary:
    seed: [0, 1]

notebooks:
  04_learnability: {random_classifiers: 10}
  11_ratios: {bootstrap: 10}
  15_tutorial: {sample_count: 200, epochs: 2, seeds: 2}
  16_explorer: {weights: [5, 5]}
