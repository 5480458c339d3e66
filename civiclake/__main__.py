"""`python -m civiclake` is the `civiclake` command."""

from civiclake.cli.main import run

if __name__ == "__main__":
    run()
