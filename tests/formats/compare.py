#!/usr/bin/python3
"""compare.py FOLDER WORD...: does today's kprof find in a frozen session what its release found?

Each line of FOLDER/views names a file of FOLDER/expected, and the command with which the release
printed it. The command is run again with the WORDs, which say where the session is. Only names and
figures are compared: notes, layout and the order of rows may change, and keys may be added.
"""
import json
import math
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

Row = dict[str, Any]

# Format 1's views were frozen as text. Each pattern finds a view's rows, and its groups are named
# after the keys that those figures have in JSON.
SHARE = r"(?P<samples>\d+) +(?P<percent>[\d.]+) +"
FUNCTION = r"(?P<image>\w+) +(?P<symbol>\w+)"
TIMES = "".join(rf"(?P<{name}_ns>\d\S+) +" for name in "total self mean p99 max away".split())
TEXT_ROWS = {
    "summary": rf"^ +{SHARE}(?P<image>\w+)$",
    "functions": rf"^{SHARE}(?P<symbol>\w+)$",
    "addresses": rf"^\w+ {SHARE}{FUNCTION}\n +(?P<vma>\w+)",
    "marked": rf"^{SHARE}(?P<cost_per_packet>\S+) +\S+ +{FUNCTION}$",
    "graph": rf"^ *{SHARE}{FUNCTION}(?: \[self\])?$",
    "calls": rf"^(?P<calls>\d+) +{TIMES}\w+ +(?P<symbol>\w+)$",
}
TEXT_DURATION = r"^Duration: ([\d.]+) s"
TEXT_CALLERS = r"^\w+ +(?P<calls>\d+) +(?P<symbol>\w+) +(?P<image>\w+)$"
NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


class Rounded:
    """A figure as text shows it, such as 1.75us. It equals any number that rounds to it."""

    def __init__(self, digits: str, unit: str) -> None:
        scale = NANOSECONDS.get(unit, 1)
        self.value = float(digits) * scale
        self.error = 0.5 * scale / 10 ** len(digits.partition(".")[2])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (int, float)) and abs(other - self.value) <= self.error

    def __repr__(self) -> str:
        return f"{self.value:g}"


def text_rows(pattern: str, text: str) -> Iterator[Row]:
    for match in re.finditer(pattern, text, re.MULTILINE):
        row: Row = match.groupdict()
        for key, word in row.items():
            figure = re.fullmatch(r"([\d.]+)([mun]?s)?", word)
            if figure and key != "vma":
                row[key] = Rounded(figure[1], figure[2])
        yield row


def facts_of_text(name: str, text: str) -> Row:
    facts: Row = {"rows": list(text_rows(TEXT_ROWS[name], text))}
    if name == "calls":
        facts["rows"][0]["callers"] = list(text_rows(TEXT_CALLERS, text))
    else:
        facts["duration_ns"] = Rounded(re.findall(TEXT_DURATION, text, re.MULTILINE)[0], "s")
    return facts


def differences(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - {"notes"}:
            yield from differences(old[key], new.get(key), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        unmatched = list(new)
        for item in old:
            twins = [other for other in unmatched if not any(differences(item, other, path))]
            if twins:
                unmatched.remove(twins[0])
            else:
                yield f"{path} lacks {item}"
        for item in unmatched:
            yield f"{path} has the extra {item}"
    elif isinstance(old, float) and isinstance(new, (int, float)):
        if not math.isclose(old, new, rel_tol=1e-8):  # the releases printed nine digits
            yield f"{path} was {old}, and is {new}"
    elif old != new:
        yield f"{path} was {old!r}, and is {new!r}"


def compare_view(folder: Path, view: str, words: list[str]) -> Iterator[str]:
    name, command, *options = view.split()
    frozen = (folder / "expected" / name).read_text()

    def today(*more: str) -> str:
        arguments = [f"kp_{command}", *options, *more, *words]
        return subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=True).stdout

    if "--format=folded" in options:
        return differences(frozen.splitlines(), today().splitlines(), name)
    if "--format=json" in options:
        return differences(json.loads(frozen), json.loads(today()), name)
    return differences(facts_of_text(name, frozen), json.loads(today("--format=json")), name)


def main() -> None:
    folder = Path(sys.argv[1])
    found: list[str] = []
    for view in (folder / "views").read_text().splitlines():
        found += compare_view(folder, view, sys.argv[2:])
    if found:
        sys.exit("\n".join(found))


main()
