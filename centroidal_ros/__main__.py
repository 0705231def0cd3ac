"""`python -m centroidal_ros` is the `centroidal` command."""

import sys

from centroidal_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
