#!/usr/bin/env bash
# Runs the framework tests against other releases of Python, torch and jax.
#
#   scripts/compat.sh [--build-only] [oldest] [hosted] [newest]
#
# Each environment is built once, in $COMPAT_DIR. Delete its folder to build it again.
set -euo pipefail
cd "$(dirname "$0")/.."

COMPAT_DIR=${COMPAT_DIR:-$PWD/.compat}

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
  echo "ipywidgets markupsafe pillow pygments tqdm"
  echo "array-api-strict dask[array,distributed] flax gguf hypothesis jsonschema onnx onnxruntime"
  echo "onnxscript pandas psutil pytest pytest-xdist safetensors scipy transformers xarray"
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

set -f # package specifications hold * and [ ]
for name in "$@"; do time build "$name"; done
