"""A study's findings as one Markdown page, with its tables as CSV and its figures as PNG."""

import io
import json
import platform
import re
from collections import Counter
from importlib.metadata import version
from typing import Any

import pandas as pd
from filelock import FileLock
from matplotlib.figure import Figure

from app.backbones.files import read_json, write_atomically
from workers.studies.cells import Results
from workers.studies.study import Study

PACKAGES = ("aftercast", "numpy", "torch", "onnxruntime", "faiss-cpu", "statsmodels")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# A figure with its interval, as the studies write it, is the only text that may start with a sign.
FIGURE = re.compile(r"[-+][\d.]+%?( [-+±\d.,/()\[\] ]*)?")


class Report:
    def __init__(self, study: Study, title: str) -> None:
        self._study = study
        self._parts = [f"# {title}"]
        self._tables: dict[str, Any] = {}
        self._files: dict[str, bytes] = {}

    def table(self, name: str, title: str, rows: pd.DataFrame, note: str = "") -> None:
        if rows.empty:
            return
        self._csv(name, rows)
        self._tables[name] = json.loads(rows.to_json(orient="records"))
        lines = [rows.columns, ["---"] * len(rows.columns), *rows.itertuples(index=False)]
        text = "\n".join(f"| {' | '.join(map(_markdown, line))} |" for line in lines)
        self._parts += filter(None, [f"## {title}", note, text])

    def figure(self, name: str, title: str, figure: Figure) -> None:
        figure.savefig(image := io.BytesIO(), format="png", dpi=80)
        self._files[f"{name}.png"] = image.getvalue()
        self._parts.append(f"![{title}]({name}.png)")

    def finish(self, results: Results) -> dict[str, Any]:
        """Add what was run and on what, write the page, and return a summary for JSON."""
        cells = pd.DataFrame(
            {
                "experiment": cell.experiment,
                "cell": cell.name,
                "arguments": json.dumps(cell.arguments),
                "cpu_seconds": results.done.get(cell.name, {}).get("cpu_seconds"),
                "not_run": results.why_not_run(cell),
            }
            for cell in results.cells
        )
        self._csv("cells", cells)
        coverage = [
            {
                "experiment": experiment,
                "cells": len(own),
                "run": int(own["not_run"].isna().sum()),
                "CPU minutes": round(own["cpu_seconds"].sum() / 60, 1),
                "not run": "; ".join(
                    f"{count}: {why}" for why, count in Counter(own["not_run"].dropna()).items()
                ),
            }
            for experiment, own in cells.groupby("experiment", sort=False)
        ]
        self.table("coverage", "Cells", pd.DataFrame(coverage), "cells.csv lists each one.")
        stamps = {"profile": self._study.profile, "python": platform.python_version()}
        stamps |= {package: version(package) for package in PACKAGES} | self._study.inputs
        provenance = pd.DataFrame(stamps.items(), columns=["input", "version or fingerprint"])
        self.table("provenance", "Inputs", provenance)
        page = "\n\n".join(self._parts) + "\n"
        self._files["report.md"] = page.encode()
        self._write()
        return {
            "profile": self._study.profile,
            "cells": cells["cell"].nunique(),
            "run": len(results.done),
            "tables": self._tables,
        }

    def _csv(self, name: str, rows: pd.DataFrame) -> None:
        text = rows.map(_not_a_formula).to_csv(index=False)
        self._files[f"{name}.csv"] = text.encode()

    def _write(self) -> None:
        """An earlier report's files go, or they would pass for results of this one's inputs."""
        out = self._study.out
        record = out / ".report-files.json"
        with FileLock(record.with_suffix(".lock")):
            stale = set(read_json(record).get("files", ())) - self._files.keys()
            for path in out.iterdir():
                if path.name in stale:
                    path.unlink()
            write_atomically(record, json.dumps({"files": list(self._files)}).encode())
            for name, content in self._files.items():
                write_atomically(out / name, content)


def _markdown(value: Any) -> str:
    if pd.isna(value):
        return ""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return re.sub(r"([\\|<`]|\](?=\())", r"\\\1", " ".join(text.split()))


def _not_a_formula(value: Any) -> Any:
    """Names of sets come from the user's files."""
    is_risky = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    return f"'{value}" if is_risky and not FIGURE.fullmatch(value) else value


def panels(count: int, rows: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(3.6 * count, 3.0 * rows), layout="constrained")
    return figure, figure.subplots(rows, count, squeeze=False)
