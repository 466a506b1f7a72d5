"""`aftercast screen`."""

from typing import TYPE_CHECKING

import typer

from aftercast.cli.backtest import Context
from aftercast.cli.files import Files, progress_bar, read_files, with_read_options
from aftercast.cli.tables import number, print_table

if TYPE_CHECKING:
    from app.formats.options import ReadOptions


@with_read_options
def screen(files: Files, options: "ReadOptions", context: Context = 512) -> None:
    """Describe each series' period and drift, and what the context can see of them."""
    from app.correction import regime
    from workers.screen_files import screen_dataset

    dataset = read_files(files, options)
    with progress_bar("Screening") as advance:
        screens = screen_dataset(dataset, context, advance)
    print_table(
        f"Context {context}. Periods are in steps.",
        ["Series", "Period", "Concentration", "Context/period", "ADF p", "OOV", "Verdict"],
        (
            [
                name if name.isprintable() else repr(name),
                number(own.period, "d"),
                *(number(v, ".3f") for v in (own.concentration, own.coverage, own.adf_p, own.oov)),
                own.verdict,
            ]
            for name, own in screens.items()
        ),
    )
    whole = regime.combine((own for own in screens.values() if own.verdict != "unknown"), context)
    typer.echo(f"Overall: {whole.verdict}. {whole.explanation}")
