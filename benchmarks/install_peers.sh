#!/bin/sh
# Install the benchmarks' peers: install_peers.sh [DIR]. Needs micromamba and python3. It keeps what is there already.
set -eu

peers=${1:-"$HOME/.cache/pensolve-peers"}
mkdir -p "$peers"
# micromamba takes a prefix without a slash for an environment's name.
peers=$(cd "$peers" && pwd)

# One environment each, because spls is built for an older R, and adelie pins NumPy 1.
install_r() {
    [ -d "$peers/$1/lib/R/library/$2" ] ||
        micromamba create --yes --prefix "$peers/$1" --override-channels --channel conda-forge "r-$2"
}
install_r r glmnet
install_r spls spls

# The workers need SciPy to load a problem.
for package in adelie daqp glum skglm; do
    python3 -m venv "$peers/$package"
    "$peers/$package/bin/python" -m pip install --quiet "$package" scipy
done

python3 -m venv "$peers/dask-glm"
"$peers/dask-glm/bin/python" -m pip install --quiet dask-glm "dask[dataframe]"
