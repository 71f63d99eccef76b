"""`python -m pensolve`."""

from pensolve.command import main

main()
