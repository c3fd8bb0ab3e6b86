"""The `gsml` command."""

import os
import sys
import warnings


def main() -> None:
    import typer

    from .commands import app
    from .output import print_diagnostic

    warnings.showwarning = lambda message, *_, **__: print_diagnostic(f"warning: {message}")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        exit_code = app(prog_name="gsml", args=sys.argv[1:] or ["--help"], standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        exit_code = 1
    except KeyboardInterrupt, typer.Abort:
        exit_code = 130
    except OSError as error:
        print_diagnostic(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        exit_code = 1
    except MemoryError:
        print_diagnostic("error: out of memory; use fewer rows, columns or trees")
        exit_code = 1
    except (ValueError, TypeError, ImportError) as error:
        print_diagnostic(f"error: {error}")
        exit_code = 1
    except Exception as error:
        if not hasattr(error, "format_message"):
            raise
        print_diagnostic(f"error: {error.format_message()} (see --help)")
        exit_code = 2
    sys.exit(exit_code)
