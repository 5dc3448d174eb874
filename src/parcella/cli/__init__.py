"""The `parcella` command."""

import logging
import signal
import sys
from collections.abc import Sequence

import typer

from parcella.cli.commands import app
from parcella.core.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A user's error is one line, not a traceback."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    log, handler = logging.getLogger("parcella"), _Messages()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # A scheduler ends a job with SIGTERM; treated as Ctrl-C, it leaves no drafts behind.
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return app(arguments, prog_name="parcella", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(error.format_message(), 2)
    except InputError as error:
        return _fail(str(error), 1)
    except MemoryError:
        return _fail("There is not enough memory for this input.", 1)
    finally:
        signal.signal(signal.SIGTERM, on_termination)
        log.removeHandler(handler)
        log.setLevel(level)


def _fail(message: str, status: int) -> int:
    print("Error:", " ".join(message.splitlines()), file=sys.stderr)
    return status


class _Messages(logging.Handler):
    """Says each sentence once, though several steps may infer the same about the data."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (sentence := record.getMessage()) not in self._said:
            self._said.add(sentence)
            print(sentence, file=sys.stderr)  # looked up anew: the progress bars replace it
