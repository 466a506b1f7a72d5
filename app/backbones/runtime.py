"""The CPU path: a family's graph on ONNX Runtime, built once, checked and cached."""

import hashlib
import json
import logging
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
from filelock import FileLock

from app.arrays import Floats
from app.backbones.checkpoint import WEIGHTS, Checkpoint
from app.backbones.crowding import Yielding
from app.backbones.family import Family, Network
from app.backbones.files import read_json, write_atomically
from app.backbones.forecaster import Forecaster
from app.backbones.graph import CONTEXT, STEPS, Graph

log = logging.getLogger(__name__)

# Raise this with any change to what a family draws, so that cached graphs are rebuilt.
GRAPH_VERSION = 5
# The mean move of a quantile that int8 may cause, in deviations of the context.
INT8_TOLERANCE = 0.015
# A session's thread count is fixed, so yielding cores takes a second copy of the weights.
LARGEST_HELD_TWICE = 256 * 2**20


def load_network(
    checkpoint: Checkpoint, family: Family, *, cache_dir: Path, threads: int, try_int8: bool
) -> tuple[Network, str]:
    """The network and its precision."""
    key = repr((checkpoint.revision, try_int8, GRAPH_VERSION, onnxruntime.__version__))
    path = cache_dir / "graphs" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.onnx"
    precision = _cached_precision(path)
    if precision is None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            precision = _cached_precision(path) or _build(path, checkpoint, family, try_int8)
    network = open_graph(path, threads)
    if threads > 1 and path.stat().st_size <= LARGEST_HELD_TWICE:
        network = Yielding(wide=network, narrow=open_graph(path, threads // 2))
    return family.drive(network), precision


def open_graph(graph: Path | bytes, threads: int) -> Network:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # A plan kept for each input shape would grow without end.
    options.enable_mem_pattern = False
    # Idle threads must leave their cores to the HTTP server.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def network(contexts: Floats, steps: int) -> Floats:
        return session.run(None, {CONTEXT: contexts, STEPS: np.array(steps, np.int64)})[0]

    return network


def draw_graph(checkpoint: Checkpoint, family: Family, *, int8: bool) -> bytes:
    assert family.draw is not None
    graph = Graph(checkpoint.folder() / WEIGHTS, int8=int8)
    return graph.finish(family.draw(graph))


def _cached_precision(path: Path) -> str | None:
    """None when the graph is missing or damaged."""
    record = read_json(path.with_suffix(".json"))
    intact = path.is_file() and record.get("crc32") == _crc32(path)
    return record.get("precision") if intact else None


def _crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _build(path: Path, checkpoint: Checkpoint, family: Family, try_int8: bool) -> str:
    log.info("Building the CPU graph of %s", checkpoint.name)
    graph, precision = draw_graph(checkpoint, family, int8=False), "float32"
    if try_int8:
        quantised = draw_graph(checkpoint, family, int8=True)
        error = np.abs(_probe(quantised, family) - _probe(graph, family)).mean()
        if error <= INT8_TOLERANCE:
            graph, precision = quantised, "int8"
        log.info("int8 is %.4f deviations from float32; using %s", error, precision)
    write_atomically(path, graph)
    record = {"name": checkpoint.name, "precision": precision, "crc32": zlib.crc32(graph)}
    write_atomically(path.with_suffix(".json"), json.dumps(record).encode())
    return precision


def _probe(graph: bytes, family: Family) -> Floats:
    """Forecasts for noisy cycles, random walks, spikes and level shifts, of unit deviation."""
    noise = np.random.default_rng(0).normal(size=(4, 4, 256))
    cycles = np.sin(2 * np.pi * np.arange(256) / np.array([[7], [24], [48], [96]]))
    shifts = np.cumsum(noise[3] * (np.abs(noise[3]) > 2.5), axis=1) + 0.2 * noise[0]
    contexts = np.vstack([cycles + 0.2 * noise[0], noise[1].cumsum(axis=1), noise[2] ** 4, shifts])
    contexts /= contexts.std(axis=1, keepdims=True)
    contexts[::2, 100:140] = np.nan
    network = family.drive(open_graph(graph, threads=1))
    return Forecaster("probe", family, network).forecast(contexts, 32)
