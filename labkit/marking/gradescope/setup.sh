#!/usr/bin/env bash
# Gradescope runs this once, to build the image. Its own harness needs the image's Python as it
# is, so labkit gets another beside it, in /autograder.
set -euo pipefail
cd "${AUTOGRADER:-/autograder}"
source source/settings.sh
export PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR="$PWD/python"

if ! python3 -m pip --version; then  # not every base image has it
    if command -v apt-get; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y python3-pip
    else
        dnf install -y python3-pip
    fi
fi

# uv takes this version of Python from the PATH, or else downloads it.
python3 -m pip install --target tools uv
tools/bin/uv venv --no-project --python "$PYTHON_VERSION" venv
venv/bin/python -m ensurepip

# PyPI's torch is a CUDA build of several GB. To take the CPU build from a mirror or a folder, set
# PIP_INDEX_URL or PIP_FIND_LINKS.
PIP_INDEX_URL="${PIP_INDEX_URL:-https://download.pytorch.org/whl/cpu}" \
    venv/bin/python -m pip install --no-deps "$(grep '^torch==' source/requirements.txt)"
venv/bin/python -m pip install -r source/requirements.txt
echo "$PWD/source" > "$(echo venv/lib/python*/site-packages)/labkit.pth"

# A broken install should fail the build, and not the first student's submission.
venv/bin/python -c "import labkit.marking.grading, labkit.marking.runner.pool"
