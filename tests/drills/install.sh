#!/usr/bin/env bash
# Install the last commit into an empty environment, from a wheel and then from a git URL, and take
# a folder of videos to a report with each: tests/drills/install.sh FOLDER VIDEOS [OPTION...]
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
videos=$(cd "$2" && pwd)
mkdir "$1"
cd "$1"
shift 2

python3 -m venv venv
git clone --quiet "$root" clone
venv/bin/pip wheel --quiet --no-deps ./clone
rm -rf clone
for source in ./sbfpipe-*.whl "git+file://$root"; do
    venv/bin/pip install --quiet --constraint "$root/envs/constraints.txt" "$source"
    out=$(mktemp -d -p .)
    venv/bin/sbfpipe run "$videos" --out "$out" "$@"
    test -s "$out/report.html"
    venv/bin/sbfpipe predict "$out" "$(find -L "$videos" -type f -print -quit)"
    venv/bin/pip uninstall --quiet --yes sbfpipe
    echo "Passed: $source"
done
