"""The `sgdlab` command."""

import sys

from sgdlab import _core


def main() -> None:
    sys.exit(_core.command(sys.argv[1:]))


if __name__ == "__main__":
    main()
