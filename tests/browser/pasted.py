"""Pastes each command that a page can show into a shell, and holds its figures against the page's.

The page is taken through every measure, view and kind of selection by its address. Shares are
compared, since a wrong whole is as wrong as a wrong part.
"""
import json
import re
import subprocess
from collections import defaultdict
from typing import Any, Iterator
from urllib.parse import urlencode

from browser import Browser

Settings = dict[str, str]
Shares = dict[Any, float]
# Commands print four decimals, of which the last may be lost in each of a few rows that are summed.
ROUNDING = 0.001

# All that is compared, in one round trip.
READ_PAGE = """
    const all = (selector) => [...document.querySelectorAll(selector)];
    const rows = (name) => all(`#${name} tbody tr`).map((row) =>
        Object.fromEntries([...row.cells].map(({dataset: {column, value}, textContent}) =>
            [column, value === undefined ? textContent : Number(value)])));
    const weight = (selector) => Number(all(selector)[0]?.dataset.weight);
    location.hash = arguments[0];
    if (location.hash.slice(1) !== arguments[0]) throw new Error("the address has not changed");
    dispatchEvent(new PopStateEvent("popstate"));
    return {
        command: all("#command")[0]?.textContent, whole: weight("#total") || 0,
        annotate: all("#detail .command")[0]?.textContent, picked: weight("#figures") || 0,
        others: all("#summary code.command, #summary .hint code").map((code) => code.textContent),
        functions: rows("functions"), lines: rows("lines"), code: rows("code"),
        byDriver: rows("by-driver"),
        boxes: all(".box").map(({style, dataset}) => [parseInt(style.top) / 20, Number(dataset.a)]),
    };"""


def paste(command: str) -> str:
    done = subprocess.run(command, shell=True, cwd="/", text=True, capture_output=True)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


def rows_of(command: str) -> Any:
    return json.loads(paste(f"{command} --format=json"))["rows"]


def agree(shown: Shares, printed: Shares, command: str) -> None:
    keys = {key for shares in (shown, printed) for key in shares}
    wrong = {key: (shown.get(key), printed.get(key)) for key in keys
             if abs(shown.get(key, 0) - printed.get(key, 0)) > ROUNDING}
    assert keys and not wrong, f"{command}\n(page, command): {wrong}"


def share(seen: Any, weight: float) -> float:
    return float(100 * weight / seen["whole"])


def compare_functions(seen: Any) -> None:
    agree({(row["binary"], row["function"], column): share(seen, row[column])
           for row in seen["functions"] for column in ("total", "self")},
          {(row["image"], row["symbol"], column): row[key] for row in rows_of(seen["command"])
           for column, key in (("total", "percent"), ("self", "self_percent"))}, seen["command"])


def compare_flame(seen: Any) -> None:
    """--tree hides what is under 1%."""
    def ranked(boxes: list[tuple[int, float]]) -> Shares:
        return {(at, depth): part for at, (depth, part) in enumerate(sorted(boxes))}

    agree(ranked([(depth - 1, share(seen, weight)) for depth, weight in seen["boxes"][1:]
                  if share(seen, weight) >= 1]),
          ranked([(row["depth"], row["percent"]) for row in rows_of(seen["command"])]),
          seen["command"])


def compare_lines(seen: Any) -> None:
    """Outside drivers the page has functions, and no lines."""
    columns = {"share": "percent", "self": "self_percent", "allocated": "bytes",
               "live": "live_bytes", "leaked": "leaked_bytes", "longest": "max_ns"}
    columns = {column: key for column, key in columns.items() if column in seen["lines"][0]}
    lined = {row["function"] for row in seen["lines"] if row["line"]}
    shown: Shares = defaultdict(float)
    printed: Shares = defaultdict(float)
    for row in seen["lines"]:
        for column, key in columns.items():
            shown[row["function"], row["line"], row.get("kind"), column] += \
                share(seen, row[column]) if key.endswith("percent") else row[column]
    for row in rows_of(seen["command"]):
        line = row["line"] if row["symbol"] in lined else ""
        for column, key in columns.items():
            place = row["symbol"], line, row.get("kind"), column
            before = printed[place]
            printed[place] = max(before, row[key]) if column == "longest" else before + row[key]
    agree(shown, {key: value for key, value in printed.items()
                  if key in shown or "live" not in columns}, seen["command"])


def compare_balance(seen: Any, balance: str) -> None:
    agree({balance: seen["whole"]},
          {balance: sum(row[f"{balance}_bytes"] for row in rows_of(seen["command"]))},
          seen["command"])


def compare_listing(seen: Any, function: str) -> None:
    """Its title has the amount and share with callees, and then the function's own."""
    text = paste(seen["annotate"])
    titles = re.findall(rf"/\* {re.escape(function)} total: +\S+ +(\S+) +\S+ +(\S+)", text)
    assert titles, f"{seen['annotate']}\n{text}"
    shown = {"total": share(seen, seen["picked"])}
    printed = {"total": min((float(total) for total, _ in titles),
                            key=lambda total: abs(total - shown["total"]))}
    own = [row for row in seen["code"] if "\u21b3" not in row["text"]]
    if own and len(titles) == 1:
        shown["rows"] = sum(share(seen, row["total"]) for row in own)
        printed["rows"] = printed["total"]
        shown["has own"] = any(row["self"] for row in own)
        printed["has own"] = float(titles[0][1]) > 0
    agree(shown, printed, seen["annotate"])


class Tour:
    def __init__(self, page: Browser) -> None:
        self.page = page
        self.pasted: set[str] = set()

    def visit(self, settings: Settings) -> Any:
        seen = self.page.run(READ_PAGE, urlencode(settings))
        self.pasted.add(seen["command"] or "")
        return seen

    def choices(self, name: str) -> list[str]:
        return self.page.run("return [...document.querySelectorAll(arguments[0])]"
                             ".map(({value}) => value)", f'[data-key="{name}"] option')

    def selections(self) -> Iterator[Settings]:
        for measure in self.page.run("return [...document.querySelectorAll('#filters button')]"
                                     ".map(({dataset}) => dataset.key.slice('measure-'.length))"):
            self.visit({"measure": measure})
            controls = {"binary": "through", "task": "task", "context": "context",
                        "device": "device", "event": "event", "from": "from", "memory": "count"}
            narrower = [{setting: value} for setting, control in controls.items()
                        for value in self.choices(control)[1:]]
            yield {"measure": measure}
            yield from ({"measure": measure, **more} for more in narrower)

    def check_summary(self, selection: Settings) -> None:
        seen = self.visit(selection)
        for command in set(seen["others"]) - self.pasted:
            paste(command)
            self.pasted.add(command)
        for row in seen["byDriver"]:
            if row["name"] in self.modules() and "binary" not in selection:
                agree({row["name"]: row["share"]},
                      {row["name"]: self.visit({**selection, "binary": row["name"]})["whole"]},
                      f"the card of drivers in {selection}")

    def modules(self) -> list[str]:
        return [name for name in self.choices("through") if name.startswith("dp")]

    def check_views(self, selection: Settings) -> None:
        """Task, context and time only add a word, which is the same in every view."""
        views = [("functions", "", compare_functions), ("flame", "", compare_flame),
                 ("flame", "callers", compare_flame), ("lines", "", compare_lines)]
        if selection.keys() & {"task", "context", "device", "from"}:
            views = [views[len(self.pasted) % len(views)]]
        for view, direction, compare in views:
            seen = self.visit({**selection, "view": view, "direction": direction, "rows": "9999"})
            if "memory" in selection and view != "lines":
                compare_balance(seen, selection["memory"])
            else:
                compare(seen)

    def check_listings(self, selection: Settings) -> None:
        """A search lists the callers of the selected code too."""
        found = {(row["binary"], row["function"]) for letter in "aeiou" for row in self.visit(
            {**selection, "view": "functions", "search": letter})["functions"][:20]}
        for number, (binary, function) in enumerate(sorted(found)):
            seen = self.visit({**selection, "function": f"{binary}:{function}",
                               "pane": ["source", "assembly"][number % 2]})
            if seen["annotate"]:
                compare_listing(seen, function)
                self.pasted.add(seen["annotate"])

    def check_all(self) -> None:
        for selection in self.selections():
            if self.visit(selection)["whole"] <= 0:
                continue
            self.check_summary(selection)
            self.check_views(selection)
            if set(selection) <= {"measure", "binary"}:
                self.check_listings(selection)
