#!/usr/bin/env bash
# Installs the last commit as users do, into clean venvs without ROS, and runs it outside the
# checkout: once from a wheel, and once with `pip install git+file://...`.
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
python=${1:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset LD_LIBRARY_PATH PYTHONPATH _ROS_WHEELS_BOOTSTRAP_COMPLETE
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

try() {  # VENV REQUIREMENT
    "$1/bin/pip" install "$2"
    for file in $(git -C clone ls-files centroidal_ros); do
        ls "$1"/lib/python*/site-packages/"$file" >/dev/null
    done
    for body in human robot; do
        "$1/bin/centroidal" analyze "demo:$body" -o "$1/$body.csv" --report "$1/$body.html"
        "$1/bin/centroidal" analyze "demo:$body" -o "$1/${body}_bag"
        test "$(wc -l <"$1/$body.csv")" -gt 100
        test -s "$1/$body.html"
        test -s "$1/${body}_bag/metadata.yaml"
    done >/dev/null
    "$1/bin/centroidal" audit standing.csv --fps 30 --urdf "$biped" --json "$1/audit.json" >/dev/null
    test -s "$1/audit.json"
    "$1/bin/centroidal_node" 2>"$1/said" && exit 1  # there is no ROS here
    test "$(wc -l <"$1/said")" = 1
    grep -q "needs rclpy" "$1/said"
    echo "Runs when installed from $2"
}

git clone --quiet "$checkout" clone
biped=clone/centroidal_ros/demo/biped.urdf
joints=$(grep 'type="revolute"' "$biped" | sed 's/.*/,0/' | tr -d '\n')
for _ in $(seq 60); do echo "0,0,0.7,0,0,0,1$joints"; done >standing.csv

"$python" -m venv from_wheel
from_wheel/bin/pip wheel --no-deps --wheel-dir dist ./clone
try from_wheel dist/*.whl
"$python" -m venv from_git
try from_git "git+file://${checkout// /%20}"
