"""The `annfile` command, which is the same code as the program that Cargo builds."""

import signal
import sys

from ._annfile import run_command


def main() -> None:
    # Python's handler would only set a flag, which the command never looks at.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["annfile", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
