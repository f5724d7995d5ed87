"""Starts the `cairn` command, which is a native program.

This module lies outside the package, because importing that takes seconds to import PyTorch.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # The program finds its plugins by its first argument.
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "cairn", "cairn")
    os.execv(program, [program, *sys.argv[1:]])
