#!/bin/sh
# Creates mmpose's environment: in the folder given, or beside this file, where sbfpipe looks.
set -eu
here=$(dirname "$0")
venv=${1:-$here/venv}
"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/python" -m pip install --requirement "$here/requirements.txt"
# Two of its dependencies no longer build, and no top-down model needs them.
"$venv/bin/python" -m pip install --no-deps mmpose==1.3.2
