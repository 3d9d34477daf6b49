"""`python -m pytensor` is the `pytensor` command."""

from pytensor.cli import main

if __name__ == "__main__":
    main(prog_name="pytensor")
