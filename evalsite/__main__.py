"""The console script. It sets process-wide options that must not affect a program that imports evalsite."""

import atexit
import gc

lazy from evalsite.cli.main import main


def run() -> None:
    # Large files make millions of objects with no cycles. Scanning them less often saves 7% of a push.
    gc.set_threshold(50_000, 20, 20)
    # Skip the collection at exit, which frees nothing that the OS would not, and takes a quarter of a short command.
    atexit.register(gc.freeze)

    main(prog_name="evalsite")


if __name__ == "__main__":
    run()
