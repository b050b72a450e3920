"""The entry point of the `statebox` command. It turns each way to end into a message and an exit code."""

import errno
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from statebox.errors import InputError, StateboxError
from statebox.redaction import redact
from statebox.terminal import printable

_BAD_INPUT, _INCOMPLETE, _INTERRUPTED, _PIPE_CLOSED = 2, 3, 130, 141
_BAD_PATH = (
    *(errno.ENOENT, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP),
    *(errno.EACCES, errno.EPERM, errno.EROFS),
)


def main() -> None:
    _prepare_streams()
    try:
        with _terminating_like_ctrl_c():
            code = _dispatch(sys.argv[1:] or ["--help"])
    except KeyboardInterrupt as interrupt:
        code = _end(_INTERRUPTED, " ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
    except StateboxError as error:
        code = _end(_BAD_INPUT if isinstance(error, InputError) else _INCOMPLETE, f"error: {error}")
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        code = _PIPE_CLOSED
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or repr(error)
        code = _end(_BAD_INPUT if error.errno in _BAD_PATH else _INCOMPLETE, f"error: {cause}.")
    except Exception:
        import traceback

        # Python's own code for this is 1, which a CI job would read as a verdict on the agent.
        code = _end(_INCOMPLETE, f"{traceback.format_exc()}error: The command crashed.")
    _drop_unwritable_output()
    gc.freeze()  # A last collection of all that was imported would only delay the exit.
    sys.exit(code)


def _prepare_streams() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it, as with `>&-`.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r+"))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A model may write what the terminal cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")


def _dispatch(words: list[str]) -> int:
    """Click's own `main` would end Ctrl-C and a closed pipe with 1, and expand patterns on Windows."""
    import click

    from statebox.cli.commands import statebox

    for word in words:
        if re.search("[\ud800-\udfff]", word):  # What stands for a byte that could not be decoded.
            raise InputError(f"The argument {word} is not text in {sys.getfilesystemencoding()}.")
    try:
        with statebox.make_context("statebox", words) as context:
            statebox.invoke(context)
    except click.exceptions.Exit as ended:
        return ended.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "statebox"
        raise InputError(f"{error.format_message()}\nSee `{command} --help`.") from None
    return 0


@contextmanager
def _terminating_like_ctrl_c() -> Iterator[None]:
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # As it is after `&` in a script.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    else:
        before = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _end(code: int, message: str) -> int:
    with suppress(OSError):
        print(printable(redact(message)), file=sys.stderr)
    return code


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and put 120 in place of our exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
