"""The service's SPM index, frozen at the end of the train rows as the paper has it."""

import numpy as np

from app.arrays import Floats, Ints
from app.correction.symbols import ORDER, SYMBOLS, mean_future, symbolise

STATES = SYMBOLS**ORDER
TELEPORT, KEPT_STATES = 0.05, 3


def states_before(values: Floats, train_end: int) -> Ints:
    """The state at each origin [row], under bins fitted on the train rows."""
    train = values[:train_end]
    symbols = symbolise(train)
    # A bin's upper edge is a train value, so the bins can be read back from their members.
    used = np.unique(symbols)
    edges = [train[symbols == symbol].max() for symbol in used[:-1]]
    codes = np.convolve(used[np.searchsorted(edges, values)], SYMBOLS ** np.arange(ORDER))
    return np.r_[0, codes[: len(values) - 1]]


def exact_table(train: Floats, horizon: int) -> Floats:
    """Each state's payload [state, horizon]. An unseen state has its nearest one's."""
    symbols = symbolise(train)
    table = np.empty((STATES, horizon))
    for state, query in enumerate(np.ndindex((SYMBOLS,) * ORDER)):
        # The last symbols are the query. They have no whole future, so they are never indexed.
        symbols[-ORDER:] = query
        table[state] = mean_future(train, symbols, horizon)
    return table


def diffused(table: Floats, states: Ints) -> Floats:
    """Average the payloads of the states that personalised PageRank ranks highest."""
    moves = np.zeros((STATES, STATES))
    np.add.at(moves, (states[:-1], states[1:]), 1)
    moves += np.diag(moves.sum(axis=1) == 0)
    moves /= moves.sum(axis=1, keepdims=True)
    ranks = TELEPORT * np.linalg.inv(np.eye(STATES) - (1 - TELEPORT) * moves)
    ranks[ranks < np.sort(ranks, axis=1)[:, [-KEPT_STATES]]] = 0
    return ranks / ranks.sum(axis=1, keepdims=True) @ table
