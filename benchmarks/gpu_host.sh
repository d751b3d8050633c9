#!/bin/sh
# The GPU check on a host that has Python and PyTorch, but no network.
#
#   benchmarks/gpu_host.sh wheels [PYTHON_VERSION]    with a network: fill the folder $WHEELS
#   benchmarks/gpu_host.sh check [ARGUMENT...]        on the host: run benchmarks/gpu_check.py
#
# The wheels are unpacked under build/, so the host's environment does not change.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
wheels=${WHEELS:-build/wheels}
site=$PWD/build/gpu-site

fill_wheels() {
    platforms="--platform manylinux2014_x86_64"
    for glibc in $(seq 17 28); do
        platforms="$platforms --platform manylinux_2_${glibc}_x86_64"
    done
    "$python" -m pip download --quiet --no-deps --only-binary=:all: --python-version "$1" \
        $platforms -c constraints.txt -r benchmarks/gpu_wheels.txt --dest "$wheels"
    du -sh "$wheels"
}

check() {
    rm -rf "$site"
    if [ -d "$wheels" ]; then
        "$python" -m pip install --quiet --disable-pip-version-check --no-index --no-deps \
            --target "$site" "$wheels"/*.whl
    fi
    export PYTHONPATH="$PWD:$site${PYTHONPATH:+:$PYTHONPATH}"
    "$python" setup.py --quiet build_ext --inplace
    "$python" -m compileall -q evalkit
    exec "$python" -m benchmarks.gpu_check "$@"
}

case ${1:-} in
    wheels) fill_wheels "${2:-3.12}" ;;
    check) shift && check "$@" ;;
    *) sed -n '2,7s/^# \{0,1\}//p' benchmarks/gpu_host.sh >&2 && exit 2 ;;
esac
