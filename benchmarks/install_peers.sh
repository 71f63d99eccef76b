#!/bin/sh
# Install glmnet and adelie for run.py: install_peers.sh [DIR]. Needs micromamba and python3.
set -eu

peers=${1:-"$HOME/.cache/pensolve-peers"}
mkdir -p "$peers"
# micromamba takes a prefix without a slash for an environment's name.
peers=$(cd "$peers" && pwd)

micromamba create --yes --prefix "$peers/r" --override-channels --channel conda-forge r-glmnet

# adelie pins NumPy 1, so it cannot share pensolve's environment.
python3 -m venv "$peers/adelie"
"$peers/adelie/bin/python" -m pip install --quiet adelie
