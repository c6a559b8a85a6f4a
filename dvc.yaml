# Training stages turn a grid of params.yaml into records; notebook stages turn records into figures, tables and verdicts.
# Results live in git, not in DVC's cache. Each training stage also writes an ignored stamp, so a fresh clone retrains.
stages:
  train:
    foreach: ${core}
    do:
      cmd: python -m mipll.experiments ${key}
      params: ["core.${key}"]
      deps: # All that training can reach, which leaves out cli and report.
        - constraints.txt
        - own
        - lib/mipll/__init__.py
        - lib/mipll/datalog
        - lib/mipll/datasets
        - lib/mipll/estimators
        - lib/mipll/experiments
        - lib/mipll/extras.py
        - lib/mipll/files.py
        - lib/mipll/grids.py
        - lib/mipll/io
        - lib/mipll/kernels
        - lib/mipll/losses
        - lib/mipll/mitigation
        - lib/mipll/models
        - lib/mipll/notices.py
        - lib/mipll/records.py
        - lib/mipll/tasks
        - lib/mipll/theory
        - lib/mipll/training
        - lib/mipll/transitions
        - lib/mipll/validation.py
        - lib/mipll/vqa
      outs:
        - results/records/${key}: {cache: false, persist: true}
        - results/store/${key}.done: {cache: false}

  notebook:
    foreach:
      - 01_sum2
      - 02_vqa
      - 03_losses
      - 04_learnability
      - 05_extensions
      - 06_pll
      - 07_max2
      - 08_visual_genome
      - 09_class_bounds
      - 10_carot
      - 11_ratios
      - 12_mitigation
      - 13_transition_matrices
      - 14_scale
      - 15_tutorial
      - 16_explorer
      - 17_shortcuts
      - 18_real_labels
      - 19_asking
      - 20_photographs
      - 21_kinship
      - 22_taxonomy
    do:
      cmd: python -m mipll.report.notebook ${item}
      # The whole file, since it says which records count.
      deps: [params.yaml, "notebooks/${item}.ipynb", lib/mipll, data/published, data/excerpts, results/records, results/benchmarks]
      outs:
        - results/notebooks/${item}.ipynb: {cache: false, persist: true}

  ledger:
    cmd: python -m mipll.report.ledger
    deps: [lib/mipll/report, results/notebooks, results/claims, results/tables, results/benchmarks]
    outs:
      - results/claims.json: {cache: false}
    metrics:
      - results/metrics.json: {cache: false}

  report:
    cmd: python -m mipll.report.talk
    deps: [lib/mipll/report, results/claims.json, results/notebooks, results/tables]
    outs:
      - results/report.html: {cache: false}
      - results/pages: {cache: false}

plots:
  - 2SUM:
      x: epoch
      y: {results/figures/sum2_learning_curves.csv: mean}
      template: scatter
      y_label: digit accuracy (%)
  - results/figures/max2_class_accuracy.png
  - results/figures/class_bounds.png
  - results/figures/mitigation_gains.png
