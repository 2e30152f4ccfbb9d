#!/usr/bin/env bash
# Packs the project, and wheels of what a PyTorch image lacks, for a node without a network.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
# Nothing on a GPU needs wordfreq, which would fill the bundle by itself.
lacking=(
    array-api-compat attrs cloudpickle cyclopts docstring-parser h5netcdf himalaya isal loky nibabel
    platformdirs praatio pymatreader python-calamine rich-rst xmltodict
)
node=(--only-binary=:all: --python-version "${NODE_PYTHON:-3.12}" --implementation cp)
for glibc in 2_28 2_27 2_24 2_17; do node+=(--platform "manylinux_${glibc}_${NODE_MACHINE:-x86_64}"); done
download=("$python" -m pip download --quiet --constraint constraints.txt --dest gpu-wheels "${node[@]}")

rm -rf gpu-wheels
"${download[@]}" --no-deps "${lacking[@]}"
"${download[@]}" pydantic # with the one version of its core that it accepts
"$python" -m pip wheel --quiet --no-deps --wheel-dir gpu-wheels .

mkdir -p dist
tar --create --gzip --file dist/arcuate-gpu.tar.gz --exclude __pycache__ --transform 's,^,arcuate-gpu/,' \
    Makefile pyproject.toml src tests/conftest.py tests/gpu benchmarks gpu-wheels
du -h dist/arcuate-gpu.tar.gz
if [ "$(wc -c < dist/arcuate-gpu.tar.gz)" -ge 60000000 ]; then
    echo "The bundle must stay under 60 MB." >&2
    exit 1
fi
