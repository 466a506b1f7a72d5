"""Tables that stand side by side, each with times of its own."""

import re
from dataclasses import replace
from itertools import pairwise

from app.errors import InvalidInput
from app.formats.columns import holds_amounts, holds_times
from app.formats.layout import Layout, recognise
from app.formats.options import ReadOptions
from app.formats.table import Table, words


def spans(table: Table, options: ReadOptions) -> list[range]:
    """The columns of each table. Most files have one."""
    width = len(table.names)
    times = [i for i in range(width) if holds_times(table, i)]
    if len(times) < 2:
        return [range(width)]
    amounts = [i for i in range(width) if holds_amounts(table, i)]

    def is_table(columns: range) -> bool:
        return any(i in columns for i in times) and any(i in columns for i in amounts)

    edges = [0]
    for before, time in pairwise(times):
        start = _start(table, first=times[0], before=before, time=time)
        if start and is_table(range(edges[-1], start)) and is_table(range(start, width)):
            edges.append(start)
        elif any(before < i < time for i in amounts) and _is_in_doubt(table, options, before, time):
            raise InvalidInput(
                f"cannot tell whether {table.listed([time + 1])} goes with the times in "
                f"{table.listed([before])} or in {table.listed([time])}: pass --time-column, "
                "and --value-column for each column that goes with it"
            )
    return [range(*pair) for pair in pairwise([*edges, width])]


def _is_in_doubt(table: Table, options: ReadOptions, before: int, time: int) -> bool:
    """As in "Date, North, Ship date, Ship cost", where the last column would be read."""
    first, second = (set(words(table.names[i]).split()) for i in (before, time))
    return (
        not (options.time_column or options.value_columns)
        and bool(first & second)
        and any(row[time] != row[before] for row in table.head)
        and time + 1 in recognise(table, options).values
    )


def _start(table: Table, *, first: int, before: int, time: int) -> int | None:
    """Where a time column's own table starts. None for one such as `Updated`, which has none."""
    gaps = [i for i in range(before, time) if not table.names[i] and not table.sample(i)]
    if gaps:
        return gaps[-1]
    keys = [re.sub(r" ?\d+$", "", words(name)) for name in table.names]
    if keys[time] == keys[first] != "column":
        return time - first if keys[time - first : time] == keys[:first] else time
    # As in "South date", "South".
    following = set(" ".join(keys[time + 1 : time + 2]).split())
    return time if following and following < set(keys[time].split()) else None


def layouts(table: Table, all_spans: list[range], options: ReadOptions) -> list[Layout]:
    for name in options.value_columns:
        if not table.has(name):
            table.find(name, "--value-column")  # raises, with the columns of every table
    found = []
    for span in all_spans:
        own = _alone(table, span)

        def applies(name: str, own: Table = own) -> bool:
            return own.has(name) or not table.has(name)  # a wrong name must still be refused

        values = tuple(filter(applies, options.value_columns))
        if options.value_columns and not values:
            continue
        time = options.time_column
        stated = {
            "value_columns": values,
            "id_columns": tuple(filter(applies, options.id_columns)),
            "time_column": time if time and applies(time) else None,
        }
        layout = recognise(own, options.model_copy(update=stated))
        found.append(replace(layout, span=span, among_several=True))
    # As within one table, what stands beside glucose is not read.
    sugar = [each for each in found if each.says_glucose]
    if not sugar or options.value_columns:
        return found
    others = [i for each in found if not each.says_glucose for i in each.values]
    first = replace(sugar[0], unread=(*sugar[0].unread, *others), among_several=len(sugar) > 1)
    return [first, *sugar[1:]]


def _alone(table: Table, span: range) -> Table:
    """With the other columns emptied, so that positions stay."""

    def kept(row: list[str]) -> list[str]:
        return [cell if i in span else "" for i, cell in enumerate(row)]

    return replace(table, names=kept(table.names), head=list(filter(any, map(kept, table.head))))
