"""Runs the command line as `python -m tf_retracing`."""

import sys

from tf_retracing.cli import main

if __name__ == "__main__":
    sys.exit(main())
