# Each entry that names an `experiment` is a grid: `settings` hold for all its runs, and the lists under `vary` are
# crossed with each other and with the `cases`. The experiment's Settings class lists every setting and its default.
# `shuffled: true` is a control, in which each sample has another's target.
# In the mitigation grids "SL" is the paper's baseline, which is top-1 BCE unless `baseline` says otherwise, and
# "exact" is the semantic loss.

# ---- The core tier. Each grid here is a stage of `dvc repro`.

core:
  sum2:
    experiment: digits
    settings: {task: sum, samples: 10000, epochs: 10, decay: 0.5, every_epoch: true, reuse: [product, max]}
    vary: {seed: [0, 1, 2]}
    cases: [{loss: semantic}, {loss: supervised}, {loss: semantic, shuffled: true}]

  end_to_end:
    experiment: end_to_end
    settings: {samples: 10000, epochs: 10, decay: 0.5, new_task: product, new_samples: [100, 1000]}
    vary: {seed: [0, 1, 2]}

  losses:
    experiment: digits
    settings: {samples: 3000, epochs: 6, decay: 0.3}
    vary:
      task: [sum, max]
      loss: [semantic, top_3, top1_bce, godel, product, lukasiewicz, em, hard_em, annealed_em, straight_through, spigot]
      seed: [0, 1, 2]

  # The settings of the authors' scripts. The sum is the control: it favours no class.
  # Seeds 0 to 7 were the pilot that sized this grid and the next.
  max2:
    experiment: digits
    settings: {task: max, loss: top1_bce, samples: 1000, epochs: 100, every_epoch: true, test_images: 2000, test_samples: 5000}
    cases:
      - vary: {seed: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]}
      - {task: sum, vary: {seed: [100, 101, 102]}}

  max2_uniform_targets:
    experiment: digits
    settings:
      task: max
      loss: top1_bce
      samples: 1000
      epochs: 100
      every_epoch: true
      test_images: 2000
      test_samples: 5000
      # sqrt((j + 1) / 10) - sqrt(j / 10) makes every maximum equally likely.
      ratios: [0.316228, 0.130986, 0.100509, 0.084733, 0.074651, 0.067490, 0.062063, 0.057767, 0.054256, 0.051317]
    vary: {seed: [100, 101, 102, 103, 104, 105, 106, 107]}

  identifiability:
    experiment: digits
    settings: {learning_rate: 0.003, decay: 0.3, test_images: 3000, samples: 4000, epochs: 4}
    cases:
      - {task: xor, classes: 2, vary: {seed: [0, 1, 2, 3, 4, 5, 6, 7]}}
      - {vary: {task: [sum, product], seed: [0, 1, 2]}}

  risk_transfer:
    experiment: digits
    settings: {learning_rate: 0.003, decay: 0.3, test_images: 3000, epochs: 5, evaluate_at: [1, 2, 3, 4]}
    vary: {arity: [2, 3, 4], seed: [0, 1, 2]}
    cases:
      - {task: sum, samples: 4000}
      - {task: max, samples: 2000}

  # Every size gets 384 steps. XOR is the control.
  sample_sizes:
    experiment: digits
    settings: {learning_rate: 0.003, decay: 0.3, task: sum, test_images: 3000, test_samples: 100}
    vary: {arity: [2, 3, 4], seed: [0, 1, 2]}
    cases:
      - {samples: 128, epochs: 192}
      - {samples: 256, epochs: 96}
      - {samples: 512, epochs: 48}
      - {samples: 1024, epochs: 24}
      - {samples: 4096, epochs: 6}
      - {samples: 4096, epochs: 6, task: xor, classes: 8, arity: 2}

  operators:
    experiment: operators
    settings: {learning_rate: 0.003, decay: 0.3, samples: 3000, epochs: 3, test_samples: 1500}
    vary: {seed: [0, 1, 2]}
    cases: [{lowest_digit: 3}, {lowest_digit: 2}, {lowest_digit: 3, shuffled: true}]

  # The controls take a noisy sum as true (likelihood: false), or see only its parity.
  random_sigma:
    experiment: random_sigma
    settings: {learning_rate: 0.003, decay: 0.3, arity: 2, samples: 5000, epochs: 4, test_samples: 1500}
    vary: {likelihood: [true, false], seed: [0, 1, 2]}
    cases:
      - {noise: off by one, chance: 0.5}
      - {noise: two too high, chance: 0.6}
      - {noise: any value, chance: 0.3}
      - {noise: parity, likelihood: true}

  unknown_sigma:
    experiment: unknown_sigma
    settings: {learning_rate: 0.003, decay: 0.3, family: sum, samples: 4000, epochs: 4, test_samples: 1000}
    cases:
      - vary: {arity: [2, 3, 4], seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
      - {arity: 2, shuffled: true, vary: {seed: [0, 1, 2]}}

  hidden_clause:
    experiment: unknown_sigma
    settings: {learning_rate: 0.003, decay: 0.3, family: clause, arity: 5, samples: 1500, epochs: 3, test_samples: 500}
    vary: {seed: [0, 1, 2, 3, 4, 5]}

  boolean_equations:
    experiment: boolean_equations
    settings: {learning_rate: 0.003, decay: 0.3, arity: 3, samples: 700, epochs: 3, test_samples: 500}
    vary:
      equations: [["y1 & y2", "y2 | y3"], ["y1 & ~y2", "y2 ^ y3"], ["y1 ^ y2", "y2 ^ y3"]]
      # The last system is the control. Each of its runs finds the right naming by a coin's toss, so it needs many.
      seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]

  # The second program is the control: it is not M-unambiguous.
  datalog_sigma:
    experiment: datalog_sigma
    settings: {learning_rate: 0.003, decay: 0.3, samples: 4000, epochs: 4, test_samples: 1500}
    vary:
      program:
        - "result(S) :- label(0, A), label(1, B), S is max(A, B) + A * B."
        - "result(S) :- label(0, A), label(1, B), S is (A + B) mod 2."
      seed: [0, 1, 2]

  top_k:
    experiment: top_k
    settings: {learning_rate: 0.003, decay: 0.3, arity: 2, epochs: 4, test_samples: 3000}
    vary: {samples: [4000, 20000], k: [1, 2, 4, null], seed: [0, 1, 2]}

  pll:
    experiment: random_sigma
    settings: {learning_rate: 0.003, decay: 0.3, arity: 1, noise: candidates, samples: 6000, epochs: 3}
    vary: {seed: [0, 1, 2]}
    cases:
      - {vary: {chance: [0.1, 0.5, 0.7]}}
      - {noise: parity}

  unbiased:
    experiment: unbiased
    settings: {learning_rate: 0.003, decay: 0.3, test_samples: 1500}
    vary: {loss: [semantic, unbiased], seed: [0, 1, 2]}
    cases:
      - {task: 2SUM, samples: 2000, epochs: 8, evaluate_at: [2, 4, 6]}
      - {task: 2SUM, samples: 16000, epochs: 1}
      - {task: equal bits, samples: 1000, epochs: 3, vary: {seed: [0, 1, 2, 3, 4, 5]}}
      - {task: sum mod 3, loss: semantic, samples: 3000, epochs: 3}

  class_bounds:
    experiment: class_bounds
    settings:
      partial_risks: [0, 0.0025, 0.005, 0.0075, 0.01, 0.0125, 0.015, 0.0175, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08,
                      0.09, 0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16, 0.17, 0.18, 0.19, 0.2]
    cases:
      - {task: max, vary: {uniform: [partial, hidden]}}
      - {task: sum, partial_risks: [0, 0.0025, 0.01, 0.04, 0.08, 0.12, 0.16, 0.18, 0.19, 0.2]}
      - {partial_risks: [0.01], vary: {task: [max, sum], arity: [3, 5]}}

  certificates:
    experiment: certificates
    settings: {learning_rate: 0.003, decay: 0.3, samples: 8000, epochs: 3, test_samples: 5000}
    vary: {task: [max, sum], seed: [0, 1, 2]}

  shortcuts:
    experiment: shortcuts
    settings: {learning_rate: 0.003, decay: 0.3, samples: 2000, epochs: 8, test_images: 5000, test_samples: 1500}
    vary: {seed: [0, 1, 2, 3, 4]}
    cases:
      - {name: MNIST-Half, classes: 5, support: [[0, 0], [0, 1], [2, 3], [2, 4]]}
      - name: all pairs of 0 to 4
        classes: 5
        support: [[0, 0], [0, 1], [0, 2], [0, 3], [0, 4], [1, 1], [1, 2], [1, 3], [1, 4], [2, 2], [2, 3], [2, 4], [3, 3], [3, 4], [4, 4]]
      - {name: even and odd pairs, classes: 10, support: [[0, 6], [2, 8], [4, 6], [4, 8], [1, 5], [3, 7], [1, 9], [3, 9]]}

  ratio_errors:
    experiment: ratio_errors
    settings: {imbalance: 15, sizes: [100, 1000, 10000, 100000, 1000000], starts: 4}
    vary:
      task: [MAX-3, MAX-5, SUM-3, HWF-3, Smallest Parent, control]
      seed: [0, 1, 2, 3, 4]

  # One of the paper's nine MAX cells, at a quarter of its epochs. The full tier has them all.
  mitigation:
    experiment: imbalance
    settings: {benchmark: max, arity: 3, samples: 3000, imbalance: 15, epochs: 25}
    vary: {seed: [0, 1, 2]}
    cases:
      - {training: SL, examples: 1000}
      - vary: {training: [recommended, RECORDS, LP(ALG1), SL(control), exact, supervised]}

  # Each system's learning rate is its best in the matching tuning grid.
  vqa_digits:
    experiment: vqa
    settings: {data: digits, scenes: 400, training_queries: 4800, epochs: 4, batch_size: 2, decay: 0.5,
               test_queries: 200, examples: ["0"]}
    cases:
      - {system: datalog, learning_rate: 0.003}
      - {system: module_network, learning_rate: 0.003}
      - {system: transformer, learning_rate: 0.003}
      - {system: no_pixels, learning_rate: 0.001}
    vary:
      seed: [0, 1, 2]

  scale:
    experiment: scale
    settings: {learning_rate: 0.002, decay: 0.6, batch_size: 16}
    vary: {seed: [0, 1, 2]}
    cases:
      - {task: sum, size: 16, samples: 5000, epochs: 10}
      - {task: sum, size: 4, samples: 5000, epochs: 12}
      - {task: addition, size: 4, epochs: 6}
      - {task: addition, size: 1, epochs: 6, batch_size: 64}

# ---- The full tier: `make repro-full`

# Class 9's lead had a spread of 21 points over seeds 100 to 119, so it is judged on a hundred further ones.
max2_more_seeds:
  experiment: digits
  tier: full
  settings: {task: max, loss: top1_bce, samples: 1000, epochs: 100, every_epoch: true, test_images: 2000, test_samples: 5000}
  vary:
    seed: [
      120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 140, 141,
      142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 162, 163,
      164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 179, 180, 181, 182, 183, 184, 185,
      186, 187, 188, 189, 190, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202, 203, 204, 205, 206, 207,
      208, 209, 210, 211, 212, 213, 214, 215, 216, 217, 218, 219]

# The maximum of 2 to 6 digits, at the settings of `max2`.
max_curves:
  experiment: digits
  tier: full
  settings: {task: max, samples: 1000, epochs: 100, evaluate_at: [20, 40], test_samples: 1000}
  vary: {arity: [2, 3, 4, 5, 6]}
  cases:
    - {loss: top1_bce, vary: {seed: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]}}
    - {loss: semantic, vary: {seed: [100, 101, 102, 103, 104]}}
    - {loss: recipe, vary: {seed: [100, 101, 102]}}

mitigation_max:
  experiment: imbalance
  tier: full
  settings: {benchmark: max, samples: 3000, epochs: 100}
  vary:
    imbalance: [15, 1, 50]
    arity: [3, 5, 4]
    training: [SL, recommended, RECORDS, LP(ALG1), SL(control), exact, supervised, LP(EMP), informed]
    seed: [0, 1, 2]

mitigation_ablation:
  experiment: imbalance
  tier: full
  settings: {benchmark: max, samples: 3000, imbalance: 15, epochs: 100}
  vary:
    arity: [3, 5, 4]
    training: [augmented, oversampled, exact(control), projection(none), projection(estimated), projection(true)]
    seed: [0, 1, 2]

mitigation_proofs:
  experiment: imbalance
  tier: full
  settings: {benchmark: max, samples: 3000, imbalance: 15, epochs: 100, proofs: 3}
  vary: {arity: [3, 5, 4], training: [LP(ALG1), LP(EMP)], seed: [0, 1, 2]}

mitigation_sum:
  experiment: imbalance
  tier: full
  settings: {benchmark: sum, arity: 3, samples: 3000, epochs: 100}
  vary:
    imbalance: [15, 1]
    training: [SL, recommended, RECORDS, LP(ALG1), SL(control), exact, supervised]
    seed: [0, 1, 2]

# This grid and the next have cheaper networks than the paper's, which are in `paper_hwf` and `paper_smallest_parent`.
# On HWF the paper's linear program starts from scratch. The warm start that it has on MAX stands beside it.
mitigation_hwf:
  experiment: imbalance
  tier: full
  settings: {arity: 3, samples: 1000, epochs: 100, paper_network: false}
  vary:
    benchmark: [hwf, hwf_distinct]
    imbalance: [15, 1]
    seed: [0, 1, 2]
  cases:
    - vary: {training: [SL, recommended, RECORDS, LP(ALG1), SL(control), exact, supervised]}
    - {training: LP(ALG1), warm_start: false}

# The paper's protocol here has a noisy-or baseline, and a linear program from scratch with all proofs.
# Its released scripts draw 3,000 pairs, where its text says 10,000.
mitigation_smallest_parent:
  experiment: imbalance
  tier: full
  settings: {benchmark: smallest_parent, arity: 2, samples: 3000, epochs: 100, baseline: noisy_or, paper_network: false}
  vary: {imbalance: [15, 1], seed: [0, 1, 2]}
  cases:
    - vary: {training: [SL, RECORDS, exact, supervised, recommended]}
    - {training: LP(ALG1), warm_start: false, proofs: 48, previous_batch: true}

# The paper's own networks and protocols, for a GPU: `make gpu-paper`.
paper_hwf:
  experiment: imbalance
  tier: full
  settings: {benchmark: hwf, arity: 3, samples: 1000, epochs: 100, paper_network: true}
  vary: {imbalance: [15, 1], seed: [0, 1, 2]}
  cases:
    - vary: {training: [SL, recommended, RECORDS, exact, supervised]}
    - {training: LP(ALG1), warm_start: false}

paper_smallest_parent:
  experiment: imbalance
  tier: full
  settings: {benchmark: smallest_parent, arity: 2, samples: 3000, epochs: 100, baseline: noisy_or, paper_network: true}
  vary: {imbalance: [15, 1], seed: [0, 1, 2]}
  cases:
    - vary: {training: [SL, RECORDS, exact, supervised, recommended]}
    - {training: LP(ALG1), warm_start: false, proofs: 48, previous_batch: true}

# RECORDS and CAROT as the paper's code applies them, to explain why ours differ from the published rows.
mitigation_as_released:
  experiment: imbalance
  tier: full
  settings: {benchmark: max, samples: 3000, training: RECORDS(top-1), epochs: 100}
  vary: {seed: [0, 1, 2]}
  cases:
    - {vary: {imbalance: [15, 1, 50], arity: [3, 5, 4]}}
    - {training: SL, carot_batch: 32, vary: {imbalance: [15, 1, 50], arity: [3, 5, 4]}}
    - {benchmark: smallest_parent, arity: 2, baseline: noisy_or, vary: {imbalance: [15, 1]}}

# How the recipe was chosen. Only trials use these seeds.
recipe_trials:
  experiment: recipe_trial
  tier: full
  settings: {benchmark: max, imbalance: 15, epochs: 25, training: informed}
  vary: {arity: [5, 3], seed: [100]}
  cases:
    - {training: SL}
    - {training: exact}
    - {training: projection(estimated)}
    - {recipe: {oversampling: 0, information: 0, ramp: 0}}
    - {recipe: {oversampling: 0, information: 0.5, ramp: 0.3}}
    - {recipe: {oversampling: 0.75, information: 0.5, ramp: 0.3}, vary: {seed: [100, 101]}}
    - {recipe: {oversampling: 0.5, information: 0.5, ramp: 0.3}, vary: {seed: [100, 101]}}
    - {recipe: {oversampling: 0.5, information: 1.5, ramp: 0.3}, vary: {seed: [100, 101]}}
    - {recipe: {oversampling: 0.5, information: 0, ramp: 0}, vary: {seed: [100, 101]}}
    - {recipe: {oversampling: 0.5, information: 0.5, ramp: 0}}

renaming_trials:
  experiment: recipe_trial
  tier: full
  settings: {benchmark: max, epochs: 25}
  vary: {training: [informed, recommended]}
  cases:
    - {arity: 5, imbalance: 1, vary: {seed: [100, 101, 102, 103, 104, 105, 106, 107]}}
    - {imbalance: 15, vary: {arity: [4, 5], seed: [100, 101, 102]}}

information_trials:
  experiment: recipe_trial
  tier: full
  settings: {benchmark: max, arity: 5, imbalance: 50, epochs: 50, training: recommended}
  vary:
    recipe: [{information: 0}, {guess: true}, {guess: false}]
    seed: [100, 101, 102]

# A few labels for the classes that MAX-5 cannot name, asked for ten at a time.
asking_max:
  experiment: asking
  tier: full
  settings: {benchmark: max, arity: 5, imbalance: 50, samples: 3000, epochs: 50, training: recommended, batch: 10}
  vary: {seed: [0, 1, 2]}
  cases:
    - {choice: suggested, vary: {labels: [0, 10, 20, 30]}}
    - {choice: random, labels: 30}
    - {choice: suggested, alone: true, vary: {labels: [10, 20, 30]}}

asking_shortcuts:
  experiment: shortcuts
  tier: full
  settings: {learning_rate: 0.003, decay: 0.3, samples: 2000, epochs: 8, test_images: 5000, test_samples: 1500,
             name: MNIST-Half, classes: 5, support: [[0, 0], [0, 1], [2, 3], [2, 4]]}
  vary: {seed: [0, 1, 2, 3, 4, 5, 6, 7]}
  cases: [{labels: 0}, {labels: 1, choice: suggested}, {labels: 1, choice: random}]

# Seeds 0 to 2 were the pilot that sized this grid. A seed tests on one third of the photos, so seeds come in threes.
vqa_gqa:
  experiment: vqa
  tier: full
  settings: {data: gqa, training_queries: 10000, epochs: 5, batch_size: 4, decay: 0.5, width: 256, dropout: 0.2,
             test_queries: 800, examples: ["2414873", "2360620"]}
  cases:
    - {system: datalog, learning_rate: 0.003}
    - {system: module_network, learning_rate: 0.003}
    - {system: transformer, learning_rate: 0.003, text_encoder: sentence-transformers/all-MiniLM-L6-v2}
    - {system: no_pixels, learning_rate: 0.003}
    - {system: datalog, learning_rate: 0.003, label_epochs: 5, vary: {seed: [3, 4, 5]}}
  vary:
    seed: [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]

# Needs the VQAR release: see docs/reference/official-vqar.md. These settings are GQA's, and have not been tuned on it.
vqa_official:
  experiment: vqa
  tier: full
  settings: {data: official, training_queries: 10000, epochs: 5, batch_size: 32, decay: 0.5, width: 256, dropout: 0.2,
             test_queries: 1000}
  cases:
    - {system: datalog, learning_rate: 0.003}
    - {system: module_network, learning_rate: 0.003}
    - {system: transformer, learning_rate: 0.003, text_encoder: sentence-transformers/all-MiniLM-L6-v2}
    - {system: no_pixels, learning_rate: 0.003}
  vary:
    seed: [0, 1, 2]

vqa_digits_tuning:
  experiment: vqa
  tier: full
  settings: {data: digits, scenes: 400, training_queries: 4800, epochs: 4, batch_size: 2, decay: 0.5,
             split: validation, test_queries: 100, seed: 0}
  vary:
    system: [datalog, module_network, transformer, no_pixels]
    learning_rate: [0.001, 0.003]

vqa_gqa_tuning:
  experiment: vqa
  tier: full
  settings: {data: gqa, training_queries: 10000, epochs: 5, batch_size: 4, decay: 0.5, width: 256, dropout: 0.2,
             split: validation, test_queries: 100, seed: 0}
  cases:
    - vary: {system: [datalog, module_network, no_pixels]}
    - {system: transformer, text_encoder: sentence-transformers/all-MiniLM-L6-v2}
  vary:
    learning_rate: [0.001, 0.003]

kinship:
  experiment: kinship
  tier: full
  settings: {epochs: 4, batch_size: 32, learning_rate: 0.004, decay: 0.5}
  vary: {system: [datalog, chain, story], seed: [0, 1, 2]}

# With and without rules, a learning rate of 0.01 gives the best F1 after a threshold. The best weight above 0 is 0.01.
taxonomy_trials:
  experiment: taxonomy
  tier: full
  settings: {labelled: 300, epochs: 4, decay: 0.5, split: validation, seed: 100}
  vary: {learning_rate: [0.001, 0.003, 0.01], weight: [0, 0.01, 0.1, 1]}

# A weight of 1 shows what a strong semantic loss does. A seed tests on one third of the photos, so seeds come in threes.
taxonomy:
  experiment: taxonomy
  tier: full
  settings: {epochs: 4, decay: 0.5, learning_rate: 0.01}
  vary: {labelled: [100, 300, 1000], weight: [0, 0.01, 1], seed: [0, 1, 2, 3, 4, 5]}

scale_ceiling:
  experiment: scale
  tier: full
  settings:
    learning_rate: 0.002
    decay: 0.6
    batch_size: 16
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
  settings: {learning_rate: 0.002, decay: 0.6, batch_size: 16, task: addition}
  vary: {seed: [0, 1, 2]}
  cases:
    - {size: 100, batch_size: 1, epochs: 12, student_epochs: [4, 16]}
    - {size: 15, batch_size: 4, epochs: 12}
    - {size: 500, batch_size: 1, epochs: 20}
    - {size: 4, epochs: 25, augment: true}
    - {size: 15, batch_size: 4, epochs: 25, augment: true}

# Why a long addition can fail to start.
addition_trials:
  experiment: scale
  tier: full
  settings: {task: addition, size: 500, batch_size: 1, epochs: 3, test_samples: 1, test_images: 100}
  vary: {learning_rate: [0.002, 0.004], seed: [100, 101, 102, 103, 104, 105, 106, 107]}

# The sums from 64 up take the step with the lower training loss here. A step of 12 was given up, as twice as slow.
scale_trials:
  experiment: scale
  tier: full
  settings: {task: sum, size: 256, samples: 5000, epochs: 12, batch_size: 128, learning_rate: 0.002, decay: 0.7,
             test_samples: 1, test_images: 100, seed: 100}
  vary: {pooled_step: [3, 6]}

scale_sums:
  experiment: scale
  tier: full
  settings: {task: sum, samples: 5000}
  vary: {seed: [0, 1, 2]}
  cases:
    - {size: 64, epochs: 22, batch_size: 16, learning_rate: 0.001, decay: 0.6, evaluate_at: [1, 2, 3, 4, 6, 8]}
    - {epochs: 12, batch_size: 128, learning_rate: 0.002, decay: 0.7, pooled_step: 6, augment: true,
       vary: {size: [1024, 256, 64]}}

# The `formulas` grid takes the settings that get most held-out values right here. A tie goes to the quicker.
formula_trials:
  experiment: formulas
  tier: full
  settings: {batch_size: 40, decay: 0.7, validation: true, seed: 100}
  cases:
    - vary: {epochs: [2, 3], learning_rate: [0.003, 0.01]}
    - {epochs: 6, learning_rate: 0.003, vary: {augment: [false, true]}}
    - {epochs: 4, learning_rate: 0.003, width: 32}

formulas:
  experiment: formulas
  tier: full
  settings: {epochs: 3, batch_size: 40, learning_rate: 0.003, decay: 0.7}
  vary: {supervised: [false, true], distinct: [false, true], seed: [0, 1, 2]}

# ---- Real weak labels. A run is one repeat of its data set's protocol: see docs/reference/estimators.md.

real_bags:
  experiment: real_labels
  tier: full
  vary:
    method: [default, max pooling, attention pooling, "copy, network"]
    data: [musk1, musk2, elephant]
    seed: [0, 1, 2]

real_candidates:
  experiment: real_labels
  tier: full
  vary:
    method: [default, "PRODEN, linear", "PRODEN, network", copy, every label]
    data: [lost, msrcv2, birdsong]
    seed: [0, 1, 2]

real_counts:
  experiment: real_labels
  tier: full
  settings: {data: adult}
  vary:
    method: [default, proportion matching, copy, every label]
    bag_size: [8, 32, 128, 512]
    seed: [0, 1, 2, 3, 4]

real_totals:
  experiment: real_labels
  tier: full
  vary: {seed: [0, 1, 2]}
  cases:
    - vary: {data: [hiv], method: [default, copy, pooled logistic regression, every label]}
    - vary: {data: [literacy_black, literacy_white], method: [default, copy, ecological regression, every label]}
    - vary: {data: [housing], bag_size: [8, 32], method: [default, copy, ecological regression, every label]}

real_reviews:
  experiment: real_labels
  tier: full
  vary:
    method: [default, copy, proportion matching, every label]
    data: [spot, finegrained]
    seed: [0, 1, 2]

# ---- A comparison with code of one's own: `make compare GRID=example`. See docs/guides/own-method.md.

example:
  experiment: imbalance
  settings: {benchmark: max, arity: 3, samples: 1000, imbalance: 5, epochs: 15}
  vary: {seed: [0, 1, 2]}
  cases:
    - vary: {training: [SL, exact]}
    - loss: {use: "own/example.py:focal", gamma: 2}
    - training: {use: "own/example.py:soft_then_hard", share: 0.5}

# ---- Values that replace those of a notebook's `parameters` cell. The key is the notebook's name without its number,
# because `dvc exp run -S` takes no key that starts with a digit.

notebooks:
  sum2: {sample_count: 8000, epochs: 5}
  vqa: {steps: 400}
  losses: {sample_count: 3000, epochs: 4}
  learnability: {sample_count: 1000, random_classifiers: 100}
  extensions: {chance: 0.6}
  pll: {chance: 0.3}
  max2: {loss: top1_bce, epochs: 60}
  visual_genome: {kind: predicate}
  class_bounds: {classes: 5}
  carot: {tau: 1.0}
  ratios: {sample_count: 3000, imbalance: 15}
  mitigation: {imbalance: 15, proofs: 1}
  transition_matrices: {sample_count: 8000}
  scale: {digits: 8}
  tutorial: {sample_count: 600, imbalance: 5, epochs: 40, seeds: 3}
  explorer: {name: max, arity: 2, weights: [5, 5, 5, 5, 5], partial_risk: 0.02}
  shortcuts: {seed: 0}
  real_labels: {data: breast cancer, bag_size: 8}
  asking: {labels: 15}
  photographs: {photos: false}
  kinship: {test_hops: 8}
  taxonomy: {labelled: 30, weight: 0.1}
