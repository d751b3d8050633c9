#!/bin/sh
# `make check-install`: in a new environment outside the checkout, the commands run after
# installing from a git URL without a compiler, and from a wheel that is built from that URL.
set -eu
unset EVALKIT_BUILD PYTHONPATH PYTHONDONTWRITEBYTECODE
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT
cd "$work"

# A repository of the last commit alone, since pip may fail to clone a shallow checkout.
mkdir source
git -C "$root" archive HEAD | tar -x -C source
git -C source init --quiet
git -C source add --all --force
git -C source -c user.name=test -c user.email=test@example.com commit --quiet --no-gpg-sign -m Source
url="git+file://$work/source"
cp -r source/sample_data data

"${PYTHON:-python3}" -m venv env
pip="env/bin/python -m pip --quiet --disable-pip-version-check"
install="$pip install --no-compile -c source/constraints.txt"

# The argument is what `--version` must say.
run_commands() {
    env/bin/evalkit --version | grep -F "($1"
    env/bin/evalkit classify data/preds.pt data/labels.pt -o page.html --gate 'accuracy > 0.97'
    env/bin/evalkit detect data/coco.json data/dets.json --intervals --gate 'map > 0.47'
    env/bin/evalkit segment data/coco.json data/dets.json --gate 'map > 0.4'
    env/bin/evalkit anomaly data/plates data/plates/maps --resize
    env/bin/evalkit speed data/model.py --seconds 0.2 --gate 'params == 87092'
    env/bin/evalkit predict data/model.py data/plates/test --preprocess resize=96x96 \
        --names crack,dent,good,stain -o preds.parquet
    env/bin/evalkit diff data/preds.pt data/retrained.pt --gate 'agreement >= 0.9'
    env/bin/evalkit data data/leaky/data.yaml
    env/bin/python -c "import evalkit, os; os.stat(evalkit.__path__[0] + '/py.typed')"
}

# The core compiles while the dependencies are installed.
$pip wheel --no-cache-dir --no-deps --wheel-dir wheels "$url" &
wheel_build=$!
CC=no-compiler CXX=no-compiler $install --no-cache-dir "$url"
run_commands "no native core" > /dev/null
$pip uninstall --yes evalkit
wait $wheel_build
$install wheels/*.whl
run_commands "native core)" > /dev/null
echo "Both installations work."
