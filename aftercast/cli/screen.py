"""`aftercast screen`."""

from typing import TYPE_CHECKING

import typer

from aftercast.cli.backtest import Context
from aftercast.cli.files import Files, read_files, with_read_options
from aftercast.cli.progress import progress_bar
from aftercast.cli.tables import print_sentence, print_table

if TYPE_CHECKING:
    from app.formats.options import ReadOptions

LEGEND = (
    "Concentration is the period's share of the variation, a high ADF p means drift, and OOV is "
    "the share of later patterns that the first half lacks.",
    "This only describes the series. `aftercast backtest` measures whether correcting helps.",
)


@with_read_options
def screen(files: Files, options: ReadOptions, context: Context = 512) -> None:
    """Describe each series' period and drift, and what the context can see of them."""
    from app.correction import periods, regime
    from app.formats.durations import format_duration
    from workers.backtest.advice import data_notes
    from workers.backtest.tables import Table, number
    from workers.screen_files import screen_dataset

    dataset = read_files(files, options)
    with progress_bar("Screening") as advance:
        screens = screen_dataset(dataset, context, advance)
    rows = [
        [
            name if name.isprintable() else repr(name),
            f"{own.period} ({format_duration(own.period * dataset.step)})" if own.period else "",
            *(number(v, ".3f") for v in (own.concentration, own.coverage, own.adf_p, own.oov)),
            own.verdict,
        ]
        for name, own in screens.items()
    ]
    columns = ["Series", "Period", "Concentration", "Context/period", "ADF p", "OOV", "Verdict"]
    print_table(Table(f"Periods in steps, beside a context of {context}", columns, rows))
    typer.echo()
    known = [own for own in screens.values() if own.verdict != "unknown"]
    if known:
        whole = regime.combine(known, context)
        print_sentence(f"Overall: {whole.verdict}. {whole.explanation}", bold=True)
        for note in (*data_notes(dataset), *LEGEND):
            print_sentence(note, bullet="- ")
    if len(known) < len(screens):
        print_sentence(f"A series under {periods.FEWEST_VALUES} readings is too short to screen.")
