"""Prints the installed version of everything Aftercast depends on, as pip constraints."""

from importlib.metadata import distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version


def dependencies(root: str) -> set[str]:
    seen: set[tuple[str, str]] = set()
    pending = [Requirement(root)]
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                for needed in map(Requirement, distribution(name).requires or []):
                    if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                        pending.append(needed)
    return {name for name, _ in seen}


print("# pip constraints, written by `make lock`.")
for package in sorted(dependencies("aftercast[dev]") - {"aftercast"}):
    # A local suffix, such as torch's +cpu, exists on one platform only.
    version = Version(distribution(package).version).public
    print(f"{package}=={version}")
    if package == "xgboost-cpu":
        print(f"xgboost=={version}")  # the same library under its macOS name
