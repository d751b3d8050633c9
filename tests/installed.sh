#!/bin/sh
# `make check-install`: from a wheel and from this repository's git URL, in a new environment
# outside the checkout, every command runs. Without a compiler, it does so without the native core.
set -eu
unset EVALKIT_BUILD
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$root/sample_data" data
"${PYTHON:-python3}" -m venv env
pip="env/bin/python -m pip --quiet --disable-pip-version-check"
git clone --quiet "$root" clone
$pip wheel --no-deps --wheel-dir wheels ./clone

# The source to install from, and what `--version` must say.
check() {
    $pip install --no-cache-dir -c "$root/constraints.txt" "$1"
    env/bin/evalkit --version | grep -F "($2"
    env/bin/evalkit classify data/preds.pt data/labels.pt -o page.html --gate 'accuracy > 0.97'
    env/bin/evalkit detect data/coco.json data/dets.json --intervals --gate 'map > 0.47'
    env/bin/evalkit segment data/coco.json data/dets.json --gate 'map > 0.4'
    env/bin/evalkit speed data/model.py --seconds 0.2 --gate 'params == 87092'
    env/bin/python -c "import evalkit, os; os.stat(evalkit.__path__[0] + '/py.typed')"
    $pip uninstall --yes evalkit
}

{
    check wheels/*.whl "native core)"
    check "git+file://$root" "native core)"
    export CC=no-compiler CXX=no-compiler
    check "git+file://$root" "no native core"
} > /dev/null
echo "All three installations work."
