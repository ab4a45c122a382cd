# Runs every check and, on main, publishes the book. In the repository's settings, set the Pages
# source to "GitHub Actions". It publishes the term edition: no solutions and no staff pages. For
# the full one, set the Actions variable SOLUTIONS to yes, and run it again.
name: Test and publish

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
      pages: read
    env:
      PUBLISH: ${{ github.event_name != 'pull_request' && github.ref == 'refs/heads/main' }}
      # pip prefers this index's torch, a CPU build. Two CUDA builds nearly fill a runner's disk.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Lint, test and build
        run: LABKIT_CHROMIUM="$(command -v google-chrome)" .ci/run
      - id: pages
        if: env.PUBLISH == 'true'
        uses: actions/configure-pages@v5
      - name: Build the edition to publish
        run: make book
        env:
          SOLUTIONS: ${{ vars.SOLUTIONS || 'no' }}
          BOOK_URL: ${{ steps.pages.outputs.base_url }} # Colab installs labkit from here
      - if: env.PUBLISH == 'true'
        uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest] # where PyPI's torch has no CUDA
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install -c constraints.txt -e ".[lab,book,test]"
      - name: The tests of make quick
        run: python -m pytest --doctest-modules labkit tests -m "not slow and not browser and not peers"
      - name: The marker, which starts and stops processes differently here
        run: python -m pytest tests/marking/test_grading.py -m slow

  publish:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
