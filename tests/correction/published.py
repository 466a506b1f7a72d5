"""The long-horizon benchmarks, split and scaled as the retrieval-regime paper has them."""

import pandas as pd


def load_benchmark(folder, name):
    """Z-scored [channel, row] up to the test's end, the train's end, and the test's start."""
    table = pd.read_parquet(folder / "benchmarks" / f"{name}.parquet").drop(columns="date")
    if name.startswith("ETT"):
        rows_an_hour = 4 if name.startswith("ETTm") else 1
        train_end, test_start, end = (rows_an_hour * hours for hours in (8640, 11_520, 14_400))
    else:
        end = len(table)
        train_end, test_start = int(0.7 * end), end - int(0.2 * end)
    values = table.to_numpy(float)[:end]
    train = values[:train_end]
    return ((values - train.mean(axis=0)) / train.std(axis=0)).T.copy(), train_end, test_start
