# conda env create -f environment.yml, or the same with mamba or micromamba, from this folder.
name: bhrlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Binder reads one version here, and not a range.
  - python=3.14
  - jupyter-book>=1.0.4,<2
  - jupyterlab>=4.2
  - numpy>=2.0
  - scipy>=1.13
  - pandas>=2.2.2,<3
  - matplotlib-base>=3.8
  - lifelines>=0.30.3
  - ipywidgets>=7.7.1
  - scikit-learn>=1.6
  - nbmake
  - pip
  - pip:
      - --editable .[book]
