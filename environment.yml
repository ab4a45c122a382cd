# The environment of `make`, from conda-forge. Create it from the root of the checkout:
#   micromamba create -f environment.yml
# A test keeps these ranges equal to pyproject.toml's, and torch to the one in constraints.txt.
name: labkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python==3.11.*
  - pytorch==2.13.0
  - numpy>=1.26,<3
  - scipy>=1.13,<2
  - matplotlib-base>=3.9,<4
  - filelock>=3.12
  - flask>=3.0,<4
  - ipython>=7.34
  - ipywidgets>=7.7,<9
  - jinja2>=3.1,<4
  - latex2mathml>=3.77,<4
  - markdown-it-py>=3,<5
  - mdit-py-plugins>=0.4,<1
  - nbformat>=5.10,<6
  - openpyxl>=3.1,<4
  - pillow>=11
  - psutil>=5.9,<8
  - pyyaml>=6,<7
  - safetensors>=0.4.3,<1
  - threadpoolctl>=3.5,<4
  - tqdm>=4.66,<5
  # JupyterLab and the book
  - jupyterlab>=4.2,<5
  - jupyter-book>=1.0.4,<2
  - nbconvert>=7.16,<8
  - playwright-python>=1.45,<2
  # Tests
  - pytest>=8,<10
  - pytest-xdist>=3.5,<4
  - nbval>=0.11,<1
  - nbgrader>=0.9.5,<1
  - hatchling>=1.26
  - mpmath>=1.3,<2
  - pypdf>=5
  - ruff>=0.8
  - mypy>=1.13
  - pip
  - pip: # what conda-forge lacks, and labkit itself
      - axe-playwright-python>=0.1.8,<1
      - landlockpy>=0.2,<1; sys_platform == 'linux'
      - prdc>=0.2,<1
      - sphinx-mathjax-offline>=0.0.2
      - sphinx-revealjs>=3.2,<4
      - -e .
