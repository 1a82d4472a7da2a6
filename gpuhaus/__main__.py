"""`python -m gpuhaus`."""

from gpuhaus.cli import main

main()
