"""Runs a Julia program inside Python. Usage: python -m crashkit_via_juliacall PROGRAM.jl ARGS..."""

import os
import sys


def main() -> None:
    from juliacall import Main

    program, *arguments = sys.argv[1:]
    for argument in arguments:
        Main.push_b(Main.ARGS, argument)
    Main.seval("name -> Base.eval(Base, :(global PROGRAM_FILE = $name))")(program)
    Main.Base.include(Main, os.path.abspath(program))


if __name__ == "__main__":
    main()
