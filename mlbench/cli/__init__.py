"""The command line. Each command imports its machinery when it runs, so that help is instant."""

import atexit
import errno
import gc
import io
import re
import sys
from typing import Any

import click

from mlbench._utils.errors import IncompleteError, InputError, unknown_name
from mlbench._utils.files.replacing import protecting_inputs
from mlbench._utils.memory import exhausted
from mlbench._utils.version import __version__
from mlbench._utils.wording import speaking
from mlbench.cli.check import check
from mlbench.cli.compare import compare
from mlbench.cli.datasets import datasets
from mlbench.cli.demo import demo
from mlbench.cli.evaluate import evaluate
from mlbench.cli.features import features
from mlbench.cli.fetch import fetch
from mlbench.cli.inspect import inspect
from mlbench.cli.methods import methods
from mlbench.cli.predict import predict
from mlbench.cli.report import report
from mlbench.cli.reproduce import reproduce
from mlbench.cli.run import run
from mlbench.cli.train import train


class _BadInput(click.ClickException):
    exit_code = 2


def _describe(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    advice = " Finished work is kept: make room, and repeat the command." if is_full else ""
    return f"{place}{error.strerror or error}.{advice}"


class _Group(click.Group):
    """Prints a command's notes after its answer, and bad input as a message with no traceback."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # As on standard error, a character that the encoding lacks is escaped, and is no error.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        # Once Numba is loaded, the last collection of garbage takes over half a second.
        atexit.register(gc.freeze)
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        from mlbench.api.messages import notes_at_the_end

        try:
            with speaking("flags"), protecting_inputs(), notes_at_the_end():
                return super().invoke(ctx)
        except InputError as error:
            # A name from a file must not drive the terminal.
            raise _BadInput(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(error))) from None
        except IncompleteError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError as error:
            raise click.ClickException(exhausted(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Finished downloads and runs are kept.", err=True)
            ctx.exit(130)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly when the reader has gone
            raise _BadInput(_describe(error)) from None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        is_completing = ctx.resilient_parsing  # the shell is asking how the word could go on
        if name not in self.commands and not name.startswith("-") and not is_completing:
            raise unknown_name("command", name, self.commands)
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Group,
    commands=[
        check,
        compare,
        datasets,
        demo,
        evaluate,
        features,
        fetch,
        inspect,
        methods,
        predict,
        report,
        reproduce,
        run,
        train,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mlbench")
def main() -> None:
    """Benchmark multi-label classifiers and test whether their differences are real.

    Start with `mlbench demo`, which needs no download.
    """
