#!/bin/sh
# Install the benchmarks' peers: install_peers.sh [DIR]. Needs micromamba and python3.
# The versions are those behind the figures in the docs. A peer that is there at its version is kept.
set -eu

peers=${1:-"$HOME/.cache/pensolve-peers"}
mkdir -p "$peers"
# micromamba takes a prefix without a slash for an environment's name.
peers=$(cd "$peers" && pwd)

# One environment each, because spls is built for an older R, and adelie pins NumPy 1.
install_r() {
    ls "$peers/$1/conda-meta/r-$2-$3-"* >/dev/null 2>&1 ||
        micromamba create --yes --prefix "$peers/$1" --override-channels --channel conda-forge "r-$2==$3"
}
install_r r glmnet 5.0
install_r spls spls 2.2_3

# The workers need SciPy to load a problem.
install_python() {
    python3 -m venv "$peers/${1%==*}"
    "$peers/${1%==*}/bin/python" -m pip install --quiet scipy "$@"
}
install_python adelie==1.1.52
install_python daqp==0.12.1
install_python glum==3.4.1
install_python skglm==0.5
install_python dask-glm==0.4.0 "dask[dataframe]"
