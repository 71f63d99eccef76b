#!/bin/sh
# Install glmnet, adelie, DAQP and dask-glm for the benchmarks: install_peers.sh [DIR]. Needs micromamba and python3.
set -eu

peers=${1:-"$HOME/.cache/pensolve-peers"}
mkdir -p "$peers"
# micromamba takes a prefix without a slash for an environment's name.
peers=$(cd "$peers" && pwd)

micromamba create --yes --prefix "$peers/r" --override-channels --channel conda-forge r-glmnet

# One environment each, because adelie pins NumPy 1. The workers need SciPy to load a problem.
for package in adelie daqp; do
    python3 -m venv "$peers/$package"
    "$peers/$package/bin/python" -m pip install --quiet "$package" scipy
done

python3 -m venv "$peers/dask-glm"
"$peers/dask-glm/bin/python" -m pip install --quiet dask-glm "dask[dataframe]"
