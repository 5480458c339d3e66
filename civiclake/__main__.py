"""The `civiclake` command, which `python -m civiclake` is too."""

import signal
import sys

INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    """Ctrl-C ends a command quietly at any moment, so nothing else is imported before this runs."""
    interrupts = []

    def interrupt(*_: object) -> None:
        interrupts.append(True)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from civiclake.settings.process import tune_process

        tune_process()
        from civiclake.cli.main import run

        run()
    except BaseException:
        # A library that is loading or running may turn the interrupt into an error of its own.
        if not interrupts:
            raise
        sys.exit(INTERRUPTED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


if __name__ == "__main__":
    main()
