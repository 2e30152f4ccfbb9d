#!/usr/bin/env bash
# Runs the CUDA tests and benchmarks, with no network, and without changing the Python that it uses.
# Arguments go to gpu.py. With --rehearse, no card is needed.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ -d gpu-wheels ]; then
    "$python" -m pip install --quiet --no-index --no-deps --no-compile --target "$scratch/site" gpu-wheels/*.whl
fi
export PYTHONPATH=$PWD/src:$scratch/site${PYTHONPATH:+:$PYTHONPATH} ARCUATE_CACHE=$scratch/cache
export HF_HUB_OFFLINE=1 PYTHONUNBUFFERED=1

# Without a card, the tests would pass on the pretend one.
"$python" benchmarks/gpu.py --describe "$@"
status=0
"$python" -m pytest -q -p no:cacheprovider tests/gpu || status=1
"$python" benchmarks/gpu.py --seconds $((570 - SECONDS)) "$@" || status=1
exit $status
