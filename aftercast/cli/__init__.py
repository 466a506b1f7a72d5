"""The `aftercast` command. Its modules import heavy libraries only when a command runs."""

import os
import signal
import sys

import typer

from aftercast.cli.backtest import backtest
from aftercast.cli.backup import backup, blocklist_app, restore
from aftercast.cli.demo import demo
from aftercast.cli.forecast import forecast
from aftercast.cli.importing import import_files
from aftercast.cli.keys import keys_app
from aftercast.cli.outputs import NO_ROOM
from aftercast.cli.screen import screen
from aftercast.cli.serve import serve
from aftercast.cli.study import study_app
from aftercast.cli.worker import worker
from app.errors import AftercastError
from app.logs import configure_logging

cli = typer.Typer(
    help="Forecasts from a frozen time-series model, corrected with its own past errors.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback's local variables could hold readings.
    pretty_exceptions_enable=False,
)
cli.command()(serve)
cli.command()(demo)
cli.command()(worker)
cli.command("import")(import_files)
cli.command()(backtest)
cli.command()(forecast)
cli.command()(screen)
cli.add_typer(study_app, name="study")
cli.add_typer(keys_app, name="keys")
cli.command()(backup)
cli.command()(restore)
cli.add_typer(blocklist_app, name="blocklist")

ENVIRONMENT = {
    # FAISS, XGBoost, torch and BLAS would each start a thread a core. Backbones set their own.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def _unwind(number: int, _: object) -> None:
    """Temporary folders hold readings, and a signal's default action would leave them behind."""
    signal.signal(number, lambda *_: None)  # `timeout` sends it twice
    sys.exit(128 + number)


def main() -> None:
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    configure_logging()
    if sys.argv[1:2] not in (["serve"], ["worker"]):  # these stop in their own way
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has one ignored
                signal.signal(number, _unwind)
    try:
        cli()
    except AftercastError as error:
        sys.exit(f"aftercast: {error}")
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        # Or Python would try what is left in the buffer again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(f"aftercast: cannot write {error.filename or 'the output'}: {error.strerror}.")
