"""The start of the `gcbd` command, and of `python -m napari_gcbd`."""

import atexit
import gc
import os
import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _leave_at_once)
    atexit.register(gc.freeze)  # or the collector searches torch's many objects on the way out
    from napari_gcbd.shell.cli import app

    app(prog_name="gcbd")


def _leave_at_once(number: int, _: object) -> None:
    """Until work starts there is nothing to tidy, and an import does not survive an exception."""
    os.write(2, b"Cancelled.\n")
    os._exit(128 + number)


if __name__ == "__main__":
    main()
