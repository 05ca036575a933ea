#!/usr/bin/env bash
# Runs the framework tests against other releases of Python, torch and jax.
#
#   scripts/compat.sh [oldest] [hosted] [newest]
#
# Each environment is built once, in $COMPAT_DIR. Delete its folder to build it again.
set -euo pipefail
cd "$(dirname "$0")/.."

COMPAT_DIR=${COMPAT_DIR:-$PWD/.compat}
# Packages are installed without bytecode, so the first import of each module must cache its own.
unset PYTHONDONTWRITEBYTECODE

TESTS=(
  tests/{collections,comparison,errors,files,graphs,notebook,printing,runs,tensors,training}
  tests/test_public_api.py
)
# These spend their time in our own code, which is the same under every release.
SKIPPED=(
  "*/graphs/test_"{expressions,onnx_random,printer,random}.py
  "*/tensors/scan/test_"{concurrent_writes,passes}.py
  "*/comparison/test_"{device,norms,relations,renames,verdicts}.py
  "*/divergence/test_ports.py"
  "*/files/test_cli.py"
  "*/display/*"
  # These need a third library that only `make test` installs, such as a trainer.
  "*/test_with_*.py"
)

# PyPI's torch for Linux is a CUDA build of several GB, so Python and torch come from conda-forge.
conda_packages() {
  case $1 in
    oldest) echo "python=3.10 pytorch=2.6.0=cpu_* numpy=1.26" ;;
    hosted) echo "python=3.13 pytorch=2.9.1=cpu_*" ;;
    newest) echo "python=3.13 pytorch=*=cpu_*" ;;
    *) echo "compat: no environment named '$1' (try oldest, hosted or newest)" >&2; return 2 ;;
  esac
}

pip_packages() {
  case $1 in
    oldest) echo "jax==0.5.3 numpy==1.26.* ipython==7.34.0" ;;
    hosted) echo "jax==0.7.2 ipython==7.34.0" ;;
    newest) echo "jax ipython" ;;
  esac
  echo "anywidget ipykernel ipywidgets markupsafe pillow tqdm"
  echo "array-api-strict dask[array,distributed] flax gguf hypothesis jsonschema onnx onnxruntime"
  echo "matplotlib nbconvert onnxscript pandas psutil pytest pytest-xdist safetensors scipy"
  echo "transformers xarray"
}

build() {
  local prefix=$COMPAT_DIR/$1 conda pip
  conda=$(conda_packages "$1")
  pip=$(pip_packages "$1")
  [[ -f $prefix/built && $(<"$prefix/built") == "$conda $pip" ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "compat: needs micromamba on PATH, to install other releases of Python and torch." >&2
    echo "See https://mamba.readthedocs.io. 'make test' does not need it." >&2
    return 1
  fi
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge $conda pip
  "$prefix/bin/python" -m pip install --quiet --no-compile --root-user-action ignore $pip
  echo "$conda $pip" >"$prefix/built"
}

run_tests() {
  local python=$COMPAT_DIR/$1/bin/python ignored=("${SKIPPED[@]}") selected="not resnet50"
  # flax.nnx does not import on the newest jax, and its release for jax 0.5 lays models out
  # differently.
  [[ $1 != hosted ]] && ignored+=("*_nnx*") selected+=" and not flax"
  # torch 2.6's own ONNX exporter fails on batch norm.
  [[ $1 == oldest ]] && selected+=" and not batch_norm_folded"
  "$python" -c 'import platform, jax, numpy, torch
print("Python", platform.python_version(), *(f"{m.__name__} {m.__version__}" for m in (torch, jax, numpy)))'
  OMP_NUM_THREADS=1 "$python" -m pytest -q -n 2 --dist loadscope -p no:cacheprovider \
    -k "$selected" --disable-warnings --durations 5 "${ignored[@]/#/--ignore-glob=}" "${TESTS[@]}"
}

set -f # package specifications and globs hold * and [ ]
(($#)) || set -- oldest hosted newest
failed=()
for name in "$@"; do
  echo "== $name"
  build "$name"
  run_tests "$name" || failed+=("$name")
done
((${#failed[@]} == 0)) || { echo "compat: tests failed in: ${failed[*]}" >&2; exit 1; }
