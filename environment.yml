# From the project's root: micromamba create -f environment.yml && micromamba activate mipll && make repro
name: mipll
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - git
  - make
  - pip
  - pytorch-cpu>=2.11 # pytorch-gpu for CUDA
  - torchvision
  - cvxpy
  - dvc
  - jupyterlab
  - lightgbm
  - matplotlib-base
  - numba
  - pandas
  - papermill
  - pot
  - pyarrow
  - scikit-learn
  - pip:
      - --editable .[pipeline]
