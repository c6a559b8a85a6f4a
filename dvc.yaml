# Training stages turn a grid of params.yaml into records; notebook stages turn records into figures, tables and verdicts.
# Results live in git, not in DVC's cache. Each training stage also writes an ignored stamp, so a fresh clone retrains.
# Full-tier records and benchmarks are plain dependencies. tests/pipeline/test_stages.py checks the code dependencies.
stages:
  train_digits:
    foreach: [sum2, losses, max2, max2_uniform_targets, identifiability, risk_transfer]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/digits.py, lib/mipll/experiments/records.py, lib/mipll/files.py, lib/mipll/lanes.py,
        lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py, lib/mipll/losses/argmax.py, lib/mipll/losses/em.py,
        lib/mipll/losses/fuzzy.py, lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py,
        lib/mipll/models/convolutions.py, lib/mipll/models/fused.py, lib/mipll/models/lenet.py,
        lib/mipll/models/positions.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
        lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py,
        lib/mipll/tasks/hierarchy.py, lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py,
        lib/mipll/training/objectives.py, lib/mipll/training/stacking.py, lib/mipll/training/steps.py,
        lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_operators:
    foreach: [operators]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/held_out.py, lib/mipll/experiments/operators.py, lib/mipll/experiments/records.py,
        lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py,
        lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py,
        lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py, lib/mipll/models/convolutions.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
        lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py,
        lib/mipll/tasks/operators.py, lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py,
        lib/mipll/training/objectives.py, lib/mipll/training/steps.py, lib/mipll/training/trainer.py,
        lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_random_sigma:
    foreach: [random_sigma, pll]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/held_out.py, lib/mipll/experiments/random_sigma.py, lib/mipll/experiments/records.py,
        lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses/__init__.py,
        lib/mipll/losses/_prepare.py, lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py,
        lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py, lib/mipll/models/convolutions.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
        lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/tasks/noise.py,
        lib/mipll/theory, lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py,
        lib/mipll/training/objectives.py, lib/mipll/training/steps.py, lib/mipll/training/trainer.py,
        lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_unknown_sigma:
    foreach: [unknown_sigma, hidden_clause]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/held_out.py, lib/mipll/experiments/records.py, lib/mipll/experiments/unknown_sigma.py,
        lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py,
        lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py,
        lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py, lib/mipll/models/convolutions.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/models/unknowns.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
        lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/families.py,
        lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/training/__init__.py,
        lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py, lib/mipll/training/steps.py,
        lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_boolean_equations:
    foreach: [boolean_equations]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/boolean_equations.py,
        lib/mipll/experiments/cache.py, lib/mipll/experiments/held_out.py, lib/mipll/experiments/records.py,
        lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py,
        lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py,
        lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py, lib/mipll/models/convolutions.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
        lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py,
        lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py,
        lib/mipll/training/steps.py, lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_top_k:
    foreach: [top_k]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/held_out.py, lib/mipll/experiments/records.py, lib/mipll/experiments/top_k.py,
        lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py,
        lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py,
        lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py, lib/mipll/models/convolutions.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
        lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py,
        lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py,
        lib/mipll/training/steps.py, lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_unbiased:
    foreach: [unbiased]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/held_out.py, lib/mipll/experiments/records.py, lib/mipll/experiments/unbiased.py,
        lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses, lib/mipll/models/__init__.py,
        lib/mipll/models/convolutions.py, lib/mipll/models/fused.py, lib/mipll/models/lenet.py,
        lib/mipll/models/positions.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
        lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py,
        lib/mipll/tasks/hierarchy.py, lib/mipll/tasks/reductions.py, lib/mipll/theory, lib/mipll/training/__init__.py,
        lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py, lib/mipll/training/steps.py,
        lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_class_bounds:
    foreach: [class_bounds]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py, lib/mipll/experiments/class_bounds.py,
        lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/tasks/__init__.py,
        lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py,
        lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/theory, lib/mipll/transitions,
        lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_certificates:
    foreach: [certificates]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/certificates.py, lib/mipll/experiments/class_bounds.py, lib/mipll/experiments/held_out.py,
        lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/lanes.py,
        lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py, lib/mipll/losses/argmax.py, lib/mipll/losses/em.py,
        lib/mipll/losses/fuzzy.py, lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py,
        lib/mipll/models/convolutions.py, lib/mipll/models/fused.py, lib/mipll/models/lenet.py,
        lib/mipll/models/positions.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
        lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py,
        lib/mipll/tasks/hierarchy.py, lib/mipll/theory, lib/mipll/training/__init__.py,
        lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py, lib/mipll/training/steps.py,
        lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_coverage:
    foreach: [coverage]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py, lib/mipll/experiments/coverage.py,
        lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/tasks/__init__.py,
        lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py,
        lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/theory, lib/mipll/transitions,
        lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_ratio_errors:
    foreach: [ratio_errors]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/ratio_errors.py, lib/mipll/experiments/records.py, lib/mipll/files.py, lib/mipll/lanes.py,
        lib/mipll/mitigation, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
        lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/transitions,
        lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_imbalance:
    foreach: [mitigation]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/cifar10.py,
        lib/mipll/datasets/hwf.py, lib/mipll/datasets/labelled.py, lib/mipll/datasets/mnist.py,
        lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py, lib/mipll/datasets/weak.py,
        lib/mipll/experiments/__init__.py, lib/mipll/experiments/benchmarks.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/imbalance.py, lib/mipll/experiments/methods.py, lib/mipll/experiments/records.py,
        lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses/__init__.py,
        lib/mipll/losses/_prepare.py, lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py,
        lib/mipll/losses/model_counting.py, lib/mipll/mitigation, lib/mipll/models/__init__.py,
        lib/mipll/models/benchmark_networks.py, lib/mipll/models/convolutions.py, lib/mipll/models/frozen_features.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
        lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py,
        lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py,
        lib/mipll/training/rebalancing.py, lib/mipll/training/recipe.py, lib/mipll/training/renaming.py,
        lib/mipll/training/steps.py, lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_vqa:
    foreach: [vqa_digits]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datalog/__init__.py, lib/mipll/datalog/arithmetic.py, lib/mipll/datalog/autograd.py,
        lib/mipll/datalog/beam.py, lib/mipll/datalog/circuit.py, lib/mipll/datalog/compiler.py,
        lib/mipll/datalog/database.py, lib/mipll/datalog/decomposition.py, lib/mipll/datalog/dependencies.py,
        lib/mipll/datalog/errors.py, lib/mipll/datalog/formulas.py, lib/mipll/datalog/grammar.lark,
        lib/mipll/datalog/joins.py, lib/mipll/datalog/layers.py, lib/mipll/datalog/lineage.py,
        lib/mipll/datalog/magic.py, lib/mipll/datalog/parser.py, lib/mipll/datalog/program.py,
        lib/mipll/datalog/proofs.py, lib/mipll/datalog/reasoning.py, lib/mipll/datalog/sdd.py,
        lib/mipll/datalog/syntax.py, lib/mipll/datalog/tables.py, lib/mipll/datalog/terms.py,
        lib/mipll/datalog/trigger_graph.py, lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py,
        lib/mipll/datasets/digit_scenes.py, lib/mipll/datasets/gqa.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/scenes.py, lib/mipll/datasets/sources.py,
        lib/mipll/datasets/vqar.py, lib/mipll/datasets/warping.py, lib/mipll/datasets/weak.py,
        lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py, lib/mipll/experiments/records.py,
        lib/mipll/experiments/vqa.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/lanes.py,
        lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py, lib/mipll/losses/argmax.py, lib/mipll/losses/em.py,
        lib/mipll/losses/fuzzy.py, lib/mipll/losses/model_counting.py, lib/mipll/mitigation,
        lib/mipll/models/__init__.py, lib/mipll/models/box_features.py, lib/mipll/models/convolutions.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py,
        lib/mipll/training/steps.py, lib/mipll/training/trainer.py, lib/mipll/transitions/__init__.py,
        lib/mipll/transitions/batches.py, lib/mipll/transitions/compile.py, lib/mipll/transitions/diagram.py,
        lib/mipll/transitions/kernels.py, lib/mipll/transitions/likelihood.py, lib/mipll/transitions/proofs.py,
        lib/mipll/transitions/semirings.py, lib/mipll/transitions/sweep.py, lib/mipll/transitions/transition.py,
        lib/mipll/transitions/tree.py, lib/mipll/transitions/values.py, lib/mipll/validation.py, lib/mipll/vqa]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  train_scale:
    foreach: [scale]
    do:
      cmd: python -m mipll.experiments ${item}
      params: ["${item}"]
      deps: [lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py,
        lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py,
        lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py, lib/mipll/experiments/cache.py,
        lib/mipll/experiments/centring.py, lib/mipll/experiments/records.py, lib/mipll/experiments/scale.py,
        lib/mipll/files.py, lib/mipll/lanes.py, lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py,
        lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py,
        lib/mipll/losses/model_counting.py, lib/mipll/models/__init__.py, lib/mipll/models/convolutions.py,
        lib/mipll/models/fused.py, lib/mipll/models/lenet.py, lib/mipll/models/positions.py,
        lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
        lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py,
        lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py, lib/mipll/training/objectives.py,
        lib/mipll/training/steps.py, lib/mipll/training/trainer.py, lib/mipll/transitions, lib/mipll/validation.py]
      outs:
        - results/records/${item}: {cache: false, persist: true}
        - results/store/${item}.done: {cache: false}

  01_sum2:
    cmd: python -m mipll.report.notebook 01_sum2
    params: [notebooks.01_sum2]
    deps: [notebooks/01_sum2.ipynb, results/records/sum2, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/files.py, lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py,
      lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py, lib/mipll/losses/model_counting.py,
      lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py,
      lib/mipll/report/claims/digits.py, lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/sum2.py,
      lib/mipll/report/outputs.py, lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py,
      lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py,
      lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/01_sum2.ipynb: {cache: false}
      - results/figures/sum2_samples.png: {cache: false}
      - results/figures/sum2_samples.pdf: {cache: false}
      - results/figures/sum2_samples.csv: {cache: false}
      - results/figures/sum2_pre_images.png: {cache: false}
      - results/figures/sum2_pre_images.pdf: {cache: false}
      - results/figures/sum2_pre_images.csv: {cache: false}
      - results/figures/sum2_learning_curves.png: {cache: false}
      - results/figures/sum2_learning_curves.pdf: {cache: false}
      - results/figures/sum2_learning_curves.csv: {cache: false}
      - results/figures/sum2_reuse.png: {cache: false}
      - results/figures/sum2_reuse.pdf: {cache: false}
      - results/figures/sum2_reuse.csv: {cache: false}
      - results/claims/sum2-learnable.json: {cache: false}

  02_vqa:
    cmd: python -m mipll.report.notebook 02_vqa
    params: [notebooks.02_vqa]
    deps: [notebooks/02_vqa.ipynb, results/records/vqa_digits, results/records/vqa_gqa, results/records/vqa_official,
      results/records/vqa_digits_tuning, results/records/vqa_gqa_tuning, data/published/vqar_recall_at_5.csv,
      data/excerpts/visual_genome_2360620.jpg, data/excerpts/visual_genome_2414873.jpg, lib/mipll/datalog/__init__.py,
      lib/mipll/datalog/arithmetic.py, lib/mipll/datalog/autograd.py, lib/mipll/datalog/beam.py,
      lib/mipll/datalog/circuit.py, lib/mipll/datalog/compiler.py, lib/mipll/datalog/database.py,
      lib/mipll/datalog/decomposition.py, lib/mipll/datalog/dependencies.py, lib/mipll/datalog/errors.py,
      lib/mipll/datalog/formulas.py, lib/mipll/datalog/grammar.lark, lib/mipll/datalog/joins.py,
      lib/mipll/datalog/layers.py, lib/mipll/datalog/lineage.py, lib/mipll/datalog/magic.py,
      lib/mipll/datalog/parser.py, lib/mipll/datalog/program.py, lib/mipll/datalog/proofs.py,
      lib/mipll/datalog/reasoning.py, lib/mipll/datalog/sdd.py, lib/mipll/datalog/syntax.py,
      lib/mipll/datalog/tables.py, lib/mipll/datalog/terms.py, lib/mipll/datalog/trigger_graph.py,
      lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py,
      lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py,
      lib/mipll/report/claims/vqa.py, lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/vqa.py,
      lib/mipll/report/outputs.py, lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/report/vqa.py]
    outs:
      - results/notebooks/02_vqa.ipynb: {cache: false}
      - results/figures/vqa_digit_scene.png: {cache: false}
      - results/figures/vqa_digit_scene.pdf: {cache: false}
      - results/figures/vqa_digit_scene.csv: {cache: false}
      - results/figures/vqa_herbivore.png: {cache: false}
      - results/figures/vqa_herbivore.pdf: {cache: false}
      - results/figures/vqa_herbivore.csv: {cache: false}
      - results/figures/vqa_talk_table.png: {cache: false}
      - results/figures/vqa_talk_table.pdf: {cache: false}
      - results/figures/vqa_talk_table.csv: {cache: false}
      - results/figures/vqa_recall_by_length.png: {cache: false}
      - results/figures/vqa_recall_by_length.pdf: {cache: false}
      - results/figures/vqa_recall_by_length.csv: {cache: false}
      - results/tables/vqa_digits.csv: {cache: false}
      - results/tables/vqa_gqa.csv: {cache: false}
      - results/tables/vqa_tuning.csv: {cache: false}
      - results/claims/vqar-recall.json: {cache: false}

  03_losses:
    cmd: python -m mipll.report.notebook 03_losses
    params: [notebooks.03_losses]
    deps: [notebooks/03_losses.ipynb, results/records/losses, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/files.py, lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py,
      lib/mipll/losses/argmax.py, lib/mipll/losses/em.py, lib/mipll/losses/fuzzy.py, lib/mipll/losses/model_counting.py,
      lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/figures/__init__.py,
      lib/mipll/report/figures/losses.py, lib/mipll/report/outputs.py, lib/mipll/report/style.py,
      lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
      lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py,
      lib/mipll/tasks/hierarchy.py, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/03_losses.ipynb: {cache: false}
      - results/figures/losses_side_by_side.png: {cache: false}
      - results/figures/losses_side_by_side.pdf: {cache: false}
      - results/figures/losses_side_by_side.csv: {cache: false}

  04_learnability:
    cmd: python -m mipll.report.notebook 04_learnability
    params: [notebooks.04_learnability]
    deps: [notebooks/04_learnability.ipynb, results/records/identifiability, results/records/risk_transfer,
      lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py,
      lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py,
      lib/mipll/report/claims/learnability.py, lib/mipll/report/figures/__init__.py,
      lib/mipll/report/figures/learnability.py, lib/mipll/report/learnability.py, lib/mipll/report/outputs.py,
      lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
      lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/families.py,
      lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/tasks/operators.py,
      lib/mipll/tasks/reductions.py, lib/mipll/theory, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/04_learnability.ipynb: {cache: false}
      - results/figures/identifiability.png: {cache: false}
      - results/figures/identifiability.pdf: {cache: false}
      - results/figures/identifiability.csv: {cache: false}
      - results/figures/risk_transfer.png: {cache: false}
      - results/figures/risk_transfer.pdf: {cache: false}
      - results/figures/risk_transfer.csv: {cache: false}
      - results/figures/sample_complexity.png: {cache: false}
      - results/figures/sample_complexity.pdf: {cache: false}
      - results/figures/sample_complexity.csv: {cache: false}
      - results/tables/learnability_checks.csv: {cache: false}
      - results/claims/m-unambiguity.json: {cache: false}
      - results/claims/risk-transfer.json: {cache: false}

  05_extensions:
    cmd: python -m mipll.report.notebook 05_extensions
    params: [notebooks.05_extensions]
    deps: [notebooks/05_extensions.ipynb, results/records/operators, results/records/random_sigma,
      results/records/unknown_sigma, results/records/unknown_sigma_more_seeds, results/records/hidden_clause,
      results/records/boolean_equations, results/records/top_k, results/records/top_k_longer,
      lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py,
      lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py,
      lib/mipll/report/claims/extensions.py, lib/mipll/report/figures/__init__.py,
      lib/mipll/report/figures/learnability.py, lib/mipll/report/learnability.py, lib/mipll/report/outputs.py,
      lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks, lib/mipll/theory, lib/mipll/transitions,
      lib/mipll/validation.py]
    outs:
      - results/notebooks/05_extensions.ipynb: {cache: false}
      - results/figures/unknown_sigma.png: {cache: false}
      - results/figures/unknown_sigma.pdf: {cache: false}
      - results/figures/unknown_sigma.csv: {cache: false}
      - results/figures/top_k.png: {cache: false}
      - results/figures/top_k.pdf: {cache: false}
      - results/figures/top_k.csv: {cache: false}
      - results/figures/finite_sample_bounds.png: {cache: false}
      - results/figures/finite_sample_bounds.pdf: {cache: false}
      - results/figures/finite_sample_bounds.csv: {cache: false}
      - results/tables/several_classifiers.csv: {cache: false}
      - results/tables/random_sigma.csv: {cache: false}
      - results/tables/hidden_clause.csv: {cache: false}
      - results/tables/boolean_equations.csv: {cache: false}
      - results/tables/samples_needed.csv: {cache: false}
      - results/claims/multiple-classifiers.json: {cache: false}
      - results/claims/random-sigma.json: {cache: false}
      - results/claims/unknown-sigma.json: {cache: false}
      - results/claims/top-k-bound.json: {cache: false}

  06_pll:
    cmd: python -m mipll.report.notebook 06_pll
    params: [notebooks.06_pll]
    deps: [notebooks/06_pll.ipynb, results/records/pll, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/report/__init__.py,
      lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py, lib/mipll/report/claims/relations.py,
      lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/learnability.py,
      lib/mipll/report/figures/relations.py, lib/mipll/report/learnability.py, lib/mipll/report/outputs.py,
      lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks, lib/mipll/theory, lib/mipll/transitions,
      lib/mipll/validation.py]
    outs:
      - results/notebooks/06_pll.ipynb: {cache: false}
      - results/figures/pll_accuracy.png: {cache: false}
      - results/figures/pll_accuracy.pdf: {cache: false}
      - results/figures/pll_accuracy.csv: {cache: false}
      - results/claims/pll-relation.json: {cache: false}

  07_max2:
    cmd: python -m mipll.report.notebook 07_max2
    params: [notebooks.07_max2]
    deps: [notebooks/07_max2.ipynb, results/records/max2, results/records/max2_uniform_targets,
      data/published/max2_class_accuracy.csv, lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py,
      lib/mipll/files.py, lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py,
      lib/mipll/report/claims/digits.py, lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/max2.py,
      lib/mipll/report/outputs.py, lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py,
      lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py,
      lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/07_max2.ipynb: {cache: false}
      - results/figures/max2_class_accuracy.png: {cache: false}
      - results/figures/max2_class_accuracy.pdf: {cache: false}
      - results/figures/max2_class_accuracy.csv: {cache: false}
      - results/figures/max2_size_sweep.png: {cache: false}
      - results/figures/max2_size_sweep.pdf: {cache: false}
      - results/figures/max2_size_sweep.csv: {cache: false}
      - results/figures/max2_two_questions.png: {cache: false}
      - results/figures/max2_two_questions.pdf: {cache: false}
      - results/figures/max2_two_questions.csv: {cache: false}
      - results/claims/max2-imbalance.json: {cache: false}

  08_visual_genome:
    cmd: python -m mipll.report.notebook 08_visual_genome
    params: [notebooks.08_visual_genome]
    deps: [notebooks/08_visual_genome.ipynb, results/records/vqa_gqa, data/excerpts/visual_genome_counts.csv,
      lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py, lib/mipll/files.py,
      lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py,
      lib/mipll/report/claims/vqa.py, lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/visual_genome.py,
      lib/mipll/report/outputs.py, lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/report/vqa.py]
    outs:
      - results/notebooks/08_visual_genome.ipynb: {cache: false}
      - results/figures/visual_genome_classes.png: {cache: false}
      - results/figures/visual_genome_classes.pdf: {cache: false}
      - results/figures/visual_genome_classes.csv: {cache: false}
      - results/figures/visual_genome_name_accuracy.png: {cache: false}
      - results/figures/visual_genome_name_accuracy.pdf: {cache: false}
      - results/figures/visual_genome_name_accuracy.csv: {cache: false}
      - results/tables/visual_genome_tail.csv: {cache: false}
      - results/tables/visual_genome_carot.csv: {cache: false}
      - results/claims/visual-genome-tail.json: {cache: false}

  09_class_bounds:
    cmd: python -m mipll.report.notebook 09_class_bounds
    params: [notebooks.09_class_bounds]
    deps: [notebooks/09_class_bounds.ipynb, results/records/class_bounds, results/records/max2,
      results/records/certificates, results/records/coverage, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/report/__init__.py,
      lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py, lib/mipll/report/claims/class_bounds.py,
      lib/mipll/report/class_bounds.py, lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/class_bounds.py,
      lib/mipll/report/learnability.py, lib/mipll/report/outputs.py, lib/mipll/report/style.py,
      lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
      lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/families.py,
      lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/tasks/operators.py,
      lib/mipll/tasks/reductions.py, lib/mipll/theory, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/09_class_bounds.ipynb: {cache: false}
      - results/figures/class_bounds.png: {cache: false}
      - results/figures/class_bounds.pdf: {cache: false}
      - results/figures/class_bounds.csv: {cache: false}
      - results/figures/class_bounds_networks.png: {cache: false}
      - results/figures/class_bounds_networks.pdf: {cache: false}
      - results/figures/class_bounds_networks.csv: {cache: false}
      - results/figures/class_certificates.png: {cache: false}
      - results/figures/class_certificates.pdf: {cache: false}
      - results/figures/class_certificates.csv: {cache: false}
      - results/tables/class_bounds_by_arity.csv: {cache: false}
      - results/tables/partial_risk_limits.csv: {cache: false}
      - results/tables/certificate_coverage.csv: {cache: false}
      - results/claims/class-bounds.json: {cache: false}

  10_carot:
    cmd: python -m mipll.report.notebook 10_carot
    params: [notebooks.10_carot]
    deps: [notebooks/10_carot.ipynb, results/records/mitigation, results/records/mitigation_max,
      results/records/mitigation_ablation, results/records/mitigation_proofs, results/records/mitigation_sum,
      results/records/mitigation_hwf, results/records/mitigation_smallest_parent, data/published/mitigation.csv,
      results/benchmarks/carot.csv, results/records/mitigation_as_released, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/files.py, lib/mipll/mitigation, lib/mipll/report/__init__.py,
      lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py, lib/mipll/report/claims/mitigation.py,
      lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/carot.py, lib/mipll/report/mitigation.py,
      lib/mipll/report/outputs.py, lib/mipll/report/style.py, lib/mipll/report/tables.py,
      lib/mipll/transitions/__init__.py, lib/mipll/transitions/batches.py, lib/mipll/transitions/compile.py,
      lib/mipll/transitions/diagram.py, lib/mipll/transitions/kernels.py, lib/mipll/transitions/likelihood.py,
      lib/mipll/transitions/proofs.py, lib/mipll/transitions/semirings.py, lib/mipll/transitions/sweep.py,
      lib/mipll/transitions/transition.py, lib/mipll/transitions/tree.py, lib/mipll/transitions/values.py,
      lib/mipll/validation.py]
    outs:
      - results/notebooks/10_carot.ipynb: {cache: false}
      - results/figures/carot_cost.png: {cache: false}
      - results/figures/carot_cost.pdf: {cache: false}
      - results/figures/carot_cost.csv: {cache: false}
      - results/figures/carot_closeness.png: {cache: false}
      - results/figures/carot_closeness.pdf: {cache: false}
      - results/figures/carot_closeness.csv: {cache: false}
      - results/figures/carot_tolerance.png: {cache: false}
      - results/figures/carot_tolerance.pdf: {cache: false}
      - results/figures/carot_tolerance.csv: {cache: false}
      - results/claims/carot.json: {cache: false}

  11_ratios:
    cmd: python -m mipll.report.notebook 11_ratios
    params: [notebooks.11_ratios]
    deps: [notebooks/11_ratios.ipynb, results/records/ratio_errors, lib/mipll/datasets/__init__.py,
      lib/mipll/datasets/augmentation.py, lib/mipll/datasets/labelled.py, lib/mipll/datasets/mnist.py,
      lib/mipll/datasets/sources.py, lib/mipll/datasets/warping.py, lib/mipll/datasets/weak.py,
      lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py, lib/mipll/files.py, lib/mipll/lanes.py,
      lib/mipll/mitigation, lib/mipll/report/__init__.py, lib/mipll/report/claim.py,
      lib/mipll/report/claims/__init__.py, lib/mipll/report/claims/mitigation.py, lib/mipll/report/figures/__init__.py,
      lib/mipll/report/figures/ratios.py, lib/mipll/report/mitigation.py, lib/mipll/report/outputs.py,
      lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
      lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py,
      lib/mipll/tasks/hierarchy.py, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/11_ratios.ipynb: {cache: false}
      - results/figures/ratio_errors.png: {cache: false}
      - results/figures/ratio_errors.pdf: {cache: false}
      - results/figures/ratio_errors.csv: {cache: false}
      - results/figures/ratio_intervals.png: {cache: false}
      - results/figures/ratio_intervals.pdf: {cache: false}
      - results/figures/ratio_intervals.csv: {cache: false}
      - results/claims/ratio-estimation.json: {cache: false}

  12_mitigation:
    cmd: python -m mipll.report.notebook 12_mitigation
    params: [notebooks.12_mitigation]
    deps: [notebooks/12_mitigation.ipynb, results/records/mitigation, results/records/recipe_trials,
      results/records/mitigation_as_released, results/records/mitigation_max, results/records/mitigation_ablation,
      results/records/mitigation_proofs, results/records/mitigation_sum, results/records/mitigation_hwf,
      results/records/mitigation_smallest_parent, data/published/mitigation.csv, results/records/renaming_trials,
      results/records/information_trials, lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py,
      lib/mipll/files.py, lib/mipll/mitigation, lib/mipll/report/__init__.py, lib/mipll/report/claim.py,
      lib/mipll/report/claims/__init__.py, lib/mipll/report/claims/mitigation.py, lib/mipll/report/differences.py,
      lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/mitigation.py, lib/mipll/report/mitigation.py,
      lib/mipll/report/outputs.py, lib/mipll/report/recipe.py, lib/mipll/report/style.py, lib/mipll/report/tables.py,
      lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py, lib/mipll/tasks/arithmetic.py,
      lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/transitions,
      lib/mipll/validation.py]
    outs:
      - results/notebooks/12_mitigation.ipynb: {cache: false}
      - results/figures/mitigation_gains.png: {cache: false}
      - results/figures/mitigation_gains.pdf: {cache: false}
      - results/figures/mitigation_gains.csv: {cache: false}
      - results/figures/mitigation_classes.png: {cache: false}
      - results/figures/mitigation_classes.pdf: {cache: false}
      - results/figures/mitigation_classes.csv: {cache: false}
      - results/figures/mitigation_ablation.png: {cache: false}
      - results/figures/mitigation_ablation.pdf: {cache: false}
      - results/figures/mitigation_ablation.csv: {cache: false}
      - results/tables/mitigation.csv: {cache: false}
      - results/tables/ablation.csv: {cache: false}
      - results/tables/published_gaps.csv: {cache: false}
      - results/tables/recipe_trials.csv: {cache: false}
      - results/tables/recipe_targets.csv: {cache: false}
      - results/claims/training-mitigation.json: {cache: false}
      - results/claims/gains-over-20.json: {cache: false}

  13_transition_matrices:
    cmd: python -m mipll.report.notebook 13_transition_matrices
    deps: [notebooks/13_transition_matrices.ipynb, results/records/unbiased, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/report/__init__.py,
      lib/mipll/report/claim.py, lib/mipll/report/claims/__init__.py, lib/mipll/report/claims/relations.py,
      lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/learnability.py,
      lib/mipll/report/figures/relations.py, lib/mipll/report/learnability.py, lib/mipll/report/outputs.py,
      lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
      lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/families.py,
      lib/mipll/tasks/formulas.py, lib/mipll/tasks/hierarchy.py, lib/mipll/tasks/operators.py,
      lib/mipll/tasks/reductions.py, lib/mipll/theory, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/13_transition_matrices.ipynb: {cache: false}
      - results/figures/position_matrices.png: {cache: false}
      - results/figures/position_matrices.pdf: {cache: false}
      - results/figures/position_matrices.csv: {cache: false}
      - results/figures/unbiased_loss.png: {cache: false}
      - results/figures/unbiased_loss.pdf: {cache: false}
      - results/figures/unbiased_loss.csv: {cache: false}
      - results/tables/transition_matrices.csv: {cache: false}
      - results/tables/unbiased_loss.csv: {cache: false}
      - results/claims/transition-matrices.json: {cache: false}

  14_scale:
    cmd: python -m mipll.report.notebook 14_scale
    params: [notebooks.14_scale]
    deps: [notebooks/14_scale.ipynb, results/records/scale, results/records/scale_sums, results/records/scale_addition,
      results/records/scale_ceiling, data/published/peers.csv, results/benchmarks/loss.csv,
      results/benchmarks/training.csv, results/records/scale_trials, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/files.py, lib/mipll/report/__init__.py, lib/mipll/report/claim.py,
      lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/scale.py, lib/mipll/report/outputs.py,
      lib/mipll/report/scaling.py, lib/mipll/report/speed.py, lib/mipll/report/style.py, lib/mipll/report/tables.py]
    outs:
      - results/notebooks/14_scale.ipynb: {cache: false}
      - results/figures/loss_times.png: {cache: false}
      - results/figures/loss_times.pdf: {cache: false}
      - results/figures/loss_times.csv: {cache: false}
      - results/figures/scale_accuracy.png: {cache: false}
      - results/figures/scale_accuracy.pdf: {cache: false}
      - results/figures/scale_accuracy.csv: {cache: false}
      - results/tables/loss_speed.csv: {cache: false}
      - results/tables/loss_growth.csv: {cache: false}
      - results/tables/scale_sums.csv: {cache: false}
      - results/tables/scale_addition.csv: {cache: false}
      - results/tables/scale_addition_augmented.csv: {cache: false}

  15_tutorial:
    cmd: python -m mipll.report.notebook 15_tutorial
    params: [notebooks.15_tutorial]
    deps: [notebooks/15_tutorial.ipynb, lib/mipll/datasets/__init__.py, lib/mipll/datasets/augmentation.py,
      lib/mipll/datasets/labelled.py, lib/mipll/datasets/mnist.py, lib/mipll/datasets/sources.py,
      lib/mipll/datasets/warping.py, lib/mipll/datasets/weak.py, lib/mipll/experiments/__init__.py,
      lib/mipll/experiments/records.py, lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/lanes.py,
      lib/mipll/losses/__init__.py, lib/mipll/losses/_prepare.py, lib/mipll/losses/argmax.py, lib/mipll/losses/em.py,
      lib/mipll/losses/fuzzy.py, lib/mipll/losses/model_counting.py, lib/mipll/mitigation, lib/mipll/models/__init__.py,
      lib/mipll/models/convolutions.py, lib/mipll/models/fused.py, lib/mipll/models/lenet.py,
      lib/mipll/models/positions.py, lib/mipll/report/__init__.py, lib/mipll/report/audit.py, lib/mipll/report/claim.py,
      lib/mipll/report/class_table.py, lib/mipll/report/diagnosis.py, lib/mipll/report/figures/__init__.py,
      lib/mipll/report/figures/diagnosis.py, lib/mipll/report/outputs.py, lib/mipll/report/style.py,
      lib/mipll/report/tables.py, lib/mipll/theory, lib/mipll/training/__init__.py, lib/mipll/training/evaluation.py,
      lib/mipll/training/objectives.py, lib/mipll/training/recipe.py, lib/mipll/training/renaming.py,
      lib/mipll/training/steps.py, lib/mipll/training/trainer.py, lib/mipll/transitions/__init__.py,
      lib/mipll/transitions/batches.py, lib/mipll/transitions/compile.py, lib/mipll/transitions/diagram.py,
      lib/mipll/transitions/kernels.py, lib/mipll/transitions/likelihood.py, lib/mipll/transitions/proofs.py,
      lib/mipll/transitions/semirings.py, lib/mipll/transitions/sweep.py, lib/mipll/transitions/transition.py,
      lib/mipll/transitions/tree.py, lib/mipll/transitions/values.py, lib/mipll/validation.py]
    outs:
      - results/notebooks/15_tutorial.ipynb: {cache: false}
      - results/figures/tutorial_ratios.png: {cache: false}
      - results/figures/tutorial_ratios.pdf: {cache: false}
      - results/figures/tutorial_ratios.csv: {cache: false}
      - results/figures/tutorial_accuracies.png: {cache: false}
      - results/figures/tutorial_accuracies.pdf: {cache: false}
      - results/figures/tutorial_accuracies.csv: {cache: false}

  16_explorer:
    cmd: python -m mipll.report.notebook 16_explorer
    params: [notebooks.16_explorer]
    deps: [notebooks/16_explorer.ipynb, lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py,
      lib/mipll/extras.py, lib/mipll/files.py, lib/mipll/mitigation, lib/mipll/report/__init__.py,
      lib/mipll/report/claim.py, lib/mipll/report/diagnosis.py, lib/mipll/report/explorer.py,
      lib/mipll/report/figures/__init__.py, lib/mipll/report/figures/diagnosis.py, lib/mipll/report/outputs.py,
      lib/mipll/report/style.py, lib/mipll/report/tables.py, lib/mipll/tasks/__init__.py, lib/mipll/tasks/addition.py,
      lib/mipll/tasks/arithmetic.py, lib/mipll/tasks/boolean.py, lib/mipll/tasks/formulas.py,
      lib/mipll/tasks/hierarchy.py, lib/mipll/theory, lib/mipll/transitions, lib/mipll/validation.py]
    outs:
      - results/notebooks/16_explorer.ipynb: {cache: false}

  # Also rewrites the generated parts of README.md and docs/performance.md.
  ledger:
    cmd: python -m mipll.report.ledger
    deps: [results/claims/sum2-learnable.json, results/claims/vqar-recall.json, results/claims/m-unambiguity.json,
      results/claims/risk-transfer.json, results/claims/multiple-classifiers.json, results/claims/random-sigma.json,
      results/claims/unknown-sigma.json, results/claims/top-k-bound.json, results/claims/pll-relation.json,
      results/claims/max2-imbalance.json, results/claims/visual-genome-tail.json, results/claims/class-bounds.json,
      results/claims/carot.json, results/claims/ratio-estimation.json, results/claims/training-mitigation.json,
      results/claims/gains-over-20.json, results/claims/transition-matrices.json, results/tables/mitigation.csv,
      results/tables/loss_speed.csv, results/tables/scale_sums.csv, results/tables/scale_addition.csv,
      results/benchmarks/training.csv, lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py,
      lib/mipll/files.py, lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/ledger.py,
      lib/mipll/report/mitigation.py, lib/mipll/report/outputs.py, lib/mipll/report/scaling.py,
      lib/mipll/report/speed.py, lib/mipll/report/tables.py]
    outs:
      - results/claims.json: {cache: false}

  report:
    cmd: python -m mipll.report.talk
    deps: [results/claims.json, results/figures, results/tables, lib/mipll/report/templates/talk.html,
      lib/mipll/experiments/__init__.py, lib/mipll/experiments/records.py, lib/mipll/files.py,
      lib/mipll/report/__init__.py, lib/mipll/report/claim.py, lib/mipll/report/outputs.py, lib/mipll/report/tables.py,
      lib/mipll/report/talk.py]
    outs:
      - results/report.html: {cache: false}
