"""page.py BROWSERS CHECK PAGE: uses an exported page as a person would.

BROWSERS is a comma list. Figures are held against those of the commands, for the session directory
$DIR. With $SCREENSHOTS set, that directory gets a picture of how each check ended.
"""
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

from browser import BROWSERS, Browser
from pasted import Tour, paste

CHECKS: dict[str, Callable[[Browser], None]] = {}
Row = dict[str, Any]


def check(function: Callable[[Browser], None]) -> Callable[[Browser], None]:
    CHECKS[function.__name__] = function
    return function


def same(got: Any, wanted: Any) -> None:
    assert got == wanted, f"\ngot:    {got}\nwanted: {wanted}"


def run_json(*words: str) -> Any:
    return json.loads(subprocess.run([*words, "--format=json"], check=True,
                                     stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout)


def kp(command: str, *words: str) -> Any:
    return run_json(f"kp_{command}", f"--session-dir={os.environ['DIR']}", *words)


def table(page: Browser, name: str) -> list[Row]:
    """Its rows by column: the value in a column of numbers, and otherwise the text."""
    return page.run("""
        return [...document.querySelectorAll(`#${arguments[0]} tbody tr`)].map((row) =>
            Object.fromEntries([...row.cells].map(({dataset: {column, value}, textContent}) =>
                [column, value === undefined ? textContent : Number(value)])))""", name)


def show(page: Browser, group: str, value: str) -> None:
    page.click(f'[data-key="{group}-{value}"]')


def pick(page: Browser, function: str) -> None:
    show(page, "view", "functions")
    page.click('#functions [data-column="function"]', function)


def selected_count(page: Browser) -> int:
    return int(page.run("return document.querySelector('#total').dataset.count"))


def functions_agree(page: Browser, *words: str) -> None:
    """With the command for `words`, and with the one that the page itself offers."""
    show(page, "view", "functions")
    shown = {row["function"]: (row["count"], row["total"]) for row in table(page, "functions")}
    assert shown
    offered = shlex.split(page.text("#command"))
    for report in kp("report", "--inclusive", *words), run_json(*offered):
        same(shown, {row["symbol"]: (row["self_samples"], row["cost"]) for row in report["rows"]})


def in_sight(page: Browser, selector: str) -> bool:
    """Without scrolling."""
    return page.run("""
        const element = document.querySelector(arguments[0]);
        const {left, top, height} = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(left + 5, top + height / 2))""", selector)


def box_counts(page: Browser) -> list[tuple[str, int]]:
    return [(name, count) for name, count in page.run("""
        return [...document.querySelectorAll(".box")].map(
            ({textContent, dataset}) => [textContent, Number(dataset.b)])""")]


def drag_between_marks(page: Browser, pointer: str = "mouse") -> None:
    """A hand misses each mark by a few pixels."""
    _, y = page.point("#track", across=0.01)
    start, end = page.run("return [...document.querySelectorAll('.mark')].map("
                          "(mark) => Math.round(mark.getBoundingClientRect().left))")
    page.drag((start - 4, y), (end + 5, y), pointer)


@check
def opening(page: Browser) -> None:
    findings = kp("report", "--summary")["findings"]
    assert findings
    same(page.texts("#findings p"), [finding["text"] for finding in findings[:5]])
    same(page.text("#picked"), "dp_xmit")
    same(page.texts("#chart .moment > *"),
         ["receiving", "walking", "load dpCore", "load dpNic", "unload dpNic"])
    assert {"0 s", "1 s", "2 s", "3 s"} <= set(page.texts("#axis span"))
    page.click('[data-key="finding-1"]')
    same(page.text("#picked"), findings[1]["symbol"])
    functions_agree(page, "--no-idle")
    page.click('[data-key="functions-sort-function"]')
    names = [row["function"] for row in table(page, "functions")]
    same(names, sorted(names))


@check
def time_range(page: Browser) -> None:
    drag_between_marks(page)
    same(selected_count(page), 491)
    functions_agree(page, "--no-idle", "--since=receiving", "--until=walking")
    assert "--since=receiving --until=walking" in page.text("#command")
    page.click(".mark button", "walking")
    functions_agree(page, "--since=walking")
    page.click("#track", across=0.3)
    same(selected_count(page), 314)
    functions_agree(page, *shlex.split(page.text("#command"))[2:])
    page.click("#caption button")
    functions_agree(page, "--no-idle")


@check
def zoom(page: Browser) -> None:
    show(page, "view", "flame")
    page.click(".box", "dp_xmit")
    same(box_counts(page)[:3], [("all", 1445), ("sys_write", 975), ("dp_xmit", 925)])
    drag_between_marks(page)
    same(box_counts(page), [("all", 491), ("sys_write", 101), ("dp_xmit", 101), ("memcpy", 11)])
    assert "101 samples" in page.text("#pointed")
    page.click(".mark button", "walking")
    same(box_counts(page)[:2], [("all", 80), ("kthread", 80)])
    assert "not in this selection" in page.text("#pointed")
    page.click("#reset")
    page.press("b")
    same(box_counts(page)[:3], [("all", 1445), ("dp_xmit", 704), ("sys_write", 704)])


@check
def address(page: Browser) -> None:
    def view() -> list[Any]:
        return [page.text("#filters"), page.text("main"), page.text("footer"), box_counts(page),
                page.run("return [...document.querySelectorAll('select, input')]"
                         ".map(({value}) => value)")]

    views = [view()]
    steps: list[Callable[[], None]] = [
        lambda: drag_between_marks(page), lambda: page.choose("task", "sender"),
        lambda: show(page, "view", "flame"), lambda: page.click(".box", "memcpy"),
        lambda: page.press("/", "x", "m", "Enter")]
    for step in steps:
        step()
        page.click("h1")
        assert view() not in views
        views.append(view())
    sent = page.address()
    for earlier in reversed(views[:-1]):
        page.back()
        same(view(), earlier)
    page.open(sent)
    same(view(), views[-1])
    page.open(sent.split("#")[0] + "#from=9&to=x&view=%&measure=7&function=1&zoom=%0A&rows=-1")
    same(view(), views[0])


@check
def filters(page: Browser) -> None:
    page.click('#by-context [data-column="name"]', "softirq")
    functions_agree(page, "context:softirq")
    page.choose("context", "All")
    functions_agree(page)
    page.choose("task", "ksoftirqd/1")
    functions_agree(page, "comm:ksoftirqd/1")
    page.choose("task", "All")
    for module in "dpNic", "dpCore":
        page.choose("through", module)
        functions_agree(page, module)
    page.choose("context", "hardirq")
    assert "none of this in the selection" in page.text("#view")


@check
def events(page: Browser) -> None:
    labels = [event["label"] for event in kp("report")["events"]]
    same(len(labels), 2)
    for label in labels:
        page.choose("event", label)
        functions_agree(page, f"event:{label}", "--no-idle")
    show(page, "view", "")
    assert "whichever event is chosen" in page.text("#summary")


@check
def callers(page: Browser) -> None:
    for function in "dp_sum", "dp_walk", "dp_xmit":
        pick(page, function)
        show(page, "pane", "callers")
        rows = kp("report", "-c", "-i", function, "--no-idle")["rows"]
        for role in "caller", "callee":
            same({row["function"]: row["count"] for row in table(page, f"{role}s")},
                 {row["symbol"]: row["samples"] for row in rows
                  if row["role"] == role and "[self]" not in row["symbol"]})
    page.click('#callers [data-column="function"]', "sys_write")
    same(page.text("#picked"), "sys_write")


def contrasts(page: Browser, selector: str) -> list[float]:
    """WCAG 2's ratio of each element's text to its own background."""
    return page.run("""
        const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
            .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
            .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
        return [...document.querySelectorAll(arguments[0])].map((element) => {
            const {color, backgroundColor} = getComputedStyle(element);
            const ratio = luminance(color) / luminance(backgroundColor);
            return Math.max(ratio, 1 / ratio);
        })""", selector)


@check
def search(page: Browser) -> None:
    [row] = kp("report", "--inclusive", "--no-idle", "-i", "dp_poll")["rows"]
    page.click("#search")
    page.press(*"DP_POLL", "Enter")
    same(page.text("#found"), f"1 function found: {row['percent']:.2f}% with callees, "
                              f"{row['self_percent']:.2f}% self.")
    same([row["function"] for row in table(page, "functions")], ["dp_poll"])
    show(page, "view", "flame")
    same(page.texts(".box:not(.unmatched)"), ["dp_poll"])
    themes = set()
    for _ in "light", "dark":
        assert min(contrasts(page, ".box")) >= 4.5
        themes.add(page.run("return getComputedStyle(document.body).backgroundColor"))
        page.click("#theme")
    same(len(themes), 2)


@check
def selection(page: Browser) -> None:
    """The page is of: dpNic comm:sender --until=walking"""
    words = ["dpNic", "comm:sender", "--until=walking"]
    functions_agree(page, *words)
    assert "dpNic comm:sender until:walking" in page.text("#description")
    notes = page.texts("#notes li")
    for note in kp("report", *words)["notes"]:
        assert note in notes, (note, notes)
    assert any("only stopped the selected code" in note and "25" in note for note in notes), notes
    assert any("there is also build" in note for note in notes), notes


@check
def keyboard(page: Browser) -> None:
    def tab_to(key: str) -> None:
        for _ in range(60):
            if page.run("return document.activeElement.dataset.key") == key:
                return
            page.press("Tab")
        raise AssertionError(f"Tab does not reach {key}")

    page.press("]", "]")
    same(selected_count(page), 491)
    page.press("Escape", "3")
    tab_to("track")
    page.press("Right")
    same(selected_count(page), 560)
    page.press("Shift+Right")
    same(selected_count(page), 874)
    page.press("r", "3")
    tab_to("functions-row-0")
    page.press("Down", "Down")
    same(page.text("#picked"), table(page, "functions")[2]["function"])
    page.press("r", "2")
    tab_to("flame")
    page.press("Down", "Right", "Down", "Enter")
    same(page.text("#picked"), "asm_common_interrupt")
    same([name for name, _ in box_counts(page)[:3]], ["all", "do_idle", "asm_common_interrupt"])
    page.press("Backspace", "Backspace")
    same(box_counts(page)[1], ("sys_write", 975))
    page.press("?")
    assert in_sight(page, "#keys dd")


@check
def phone(page: Browser) -> None:
    page.resize(375, 700)
    page.open(page.address())
    for view in "", "flame", "functions", "lines", "calls", "stalls":
        show(page, "view", view)
        same(page.run("""
            const {clientWidth, scrollWidth} = document.documentElement;
            return [...document.querySelectorAll("button, select, input")]
                .filter((control) => !control.closest("table") &&
                                     control.getBoundingClientRect().right > clientWidth)
                .map(({outerHTML}) => outerHTML)
                .concat(scrollWidth > clientWidth ? ["the page"] : [])"""), [])
    drag_between_marks(page, "touch")
    show(page, "view", "functions")
    same(selected_count(page), 491)
    pick(page, "dp_sum")
    same(page.text("#picked"), "dp_sum")
    assert in_sight(page, "#picked")


def lines_agree(page: Browser, columns: dict[str, str], wanted: list[Row],
                name: str = "lines") -> None:
    assert wanted
    same(sorted([row[column] for column in columns] for row in table(page, name)),
         sorted([row[key] for key in columns.values()] for row in wanted))


@check
def causes(page: Browser) -> None:
    columns = {"function": "symbol", "cost": "total_ns", "count": "waits"}
    show(page, "view", "lines")
    lines_agree(page, columns, kp("report", "--waits")["rows"])
    assert "held by dp_hog for 250" in page.text("#lines")
    page.choose("through", "dpNic")
    lines_agree(page, columns, kp("report", "--waits", "dpNic")["rows"])
    assert "I/O (ended)" in page.text("#lines")


@check
def measures(page: Browser) -> None:
    timed = {"function": "symbol", "cost": "total_ns", "longest": "max_ns"}
    same(page.texts("#findings p"),
         [finding["text"] for finding in kp("report", "--summary", "dpNic")["findings"][:5]])
    show(page, "view", "lines")
    ranges: list[list[str]] = [[], ["--since=later"]]
    for words in ranges:
        if words:
            page.click(".mark button", "later")
        show(page, "measure", "waits")
        waits = kp("report", "--waits", "dpNic", *words)
        lines_agree(page, {**timed, "count": "waits", "kind": "kind"}, waits["rows"])
        lines_agree(page, {**timed, "count": "delays"}, waits["queue_delays"], "delays")
        [lock] = [row for row in waits["rows"] if row["kind"] == "mutex"]
        assert f"held by dp_hold x{lock['woken_by'][0]['waits']}" in page.text("#lines")
        show(page, "measure", "irqs-off")
        lines_agree(page, {**timed, "count": "windows"},
                    kp("report", "--irqs-off", "dpNic", *words)["rows"])
        show(page, "measure", "memory")
        memory = kp("report", "--memory", "dpNic", *words)["rows"]
        lines_agree(page, {"function": "symbol", "allocated": "bytes", "count": "allocations",
                           "live": "live_bytes", "leaked": "leaked_bytes"}, memory)
    # Each round keeps 100 bytes more than the last, and frees its ring.
    levels = page.run("return [...document.querySelectorAll('.level')].map((level) => level.title)")
    live = sum(row["live_bytes"] for row in kp("report", "--memory", "dpNic")["rows"])
    same(levels[-1].split()[0], str(live))
    assert len(set(levels)) > 1 and "The line is what is live" in page.text("#caption")
    page.choose("count", "Left at rmmod")
    show(page, "view", "flame")
    same(box_counts(page)[0], ("all", sum(row["leaked_allocations"] for row in memory)))
    page.click("#reset")
    page.click(".finding .kind", "leak")
    same(page.text('[data-key^="measure"][aria-pressed="true"]')[:6], "Memory")


@check
def pasted(page: Browser) -> None:
    tour = Tour(page)
    tour.check_all()
    print(len(tour.pasted), "commands")
    assert len(tour.pasted) > 100


@check
def links(page: Browser) -> None:
    """The page is of: dpNic, in everything.bash"""
    show(page, "measure", "waits")
    show(page, "view", "lines")
    [lock] = [row for row in kp("report", "--waits", "dpNic")["rows"] if row["kind"] == "mutex"]
    same(lock["woken_by"][0]["line"], "dpNic.c:11")
    page.click("#lines .link", "dp_hold (dpNic.c:11)")
    same(page.text("#picked"), "dp_hold")
    assert "the unlock" in page.text(".picked-line") and in_sight(page, ".picked-line")
    show(page, "measure", "memory")
    page.click('#lines [data-column="line"]', "dpNic.c:4")
    assert "the first call" in page.text("#code .picked-line")
    for rank, finding in enumerate(kp("report", "--summary", "dpNic")["findings"]):
        page.open(page.address().split("#")[0] + "#findings=all&from=0&to=1&task==(none)")
        page.click(f'[data-key="finding-{rank}"]')
        same(page.text("#picked"), finding["symbol"])
        assert "none of this" not in page.text("#figures"), finding


@check
def handling(page: Browser) -> None:
    """The page is of: everything.bash"""
    def top_of(selector: str) -> float:
        return page.run("return document.querySelector(arguments[0]).getBoundingClientRect().top",
                        selector)

    page.press("2", "Down", "Enter", "Down", "Enter")
    zoomed = box_counts(page)
    page.press("Backspace")
    page.back()
    same(box_counts(page), zoomed)
    page.press("r", "2", "/", *"dp_s", "Enter", "/", "u", "m", "Enter")
    for search in "dp_s", "":
        page.back()
        same(page.run("return document.querySelector('#search').value"), search)

    divider = page.point("#divider")
    page.drag(divider, (divider[0], int(top_of("#flame")) + 70))
    assert top_of("#detail") < divider[1] - 100
    page.press("/", *"dp_intr", "Enter")
    assert in_sight(page, ".box:not(.unmatched)")
    page.press("r", "2", "Down", "Enter", "/", *"memcpy", "Enter")
    page.click('[data-key="zoom-to-match"]')
    same(page.texts(".box:not(.unmatched)"), ["memcpy"])

    page.press("r")
    for width in range(1000, 1400, 20):
        page.resize(width, 900)
        tops = set()
        for task in "All", "(unknown)":
            page.choose("task", task)
            tops.add(top_of("#track"))
        same(len(tops), 1)

    page.resize(375, 700)
    page.open(page.address().split("#")[0] + "#view=lines&measure=memory")
    for column in "function", "line":
        assert page.run("return document.querySelector(arguments[0]).getBoundingClientRect().right",
                        f'#lines [data-column="{column}"]') < page.run("return innerWidth")
    page.click('#lines [data-column="line"]', "dpNic.c:4")
    assert page.run("const {scrollWidth, clientWidth} = document.querySelector('#detail .scroll');"
                    "return scrollWidth <= clientWidth")


@check
def unrecorded(page: Browser) -> None:
    show(page, "measure", "waits")
    assert "--waits" in page.text("#summary > .hint")
    show(page, "view", "calls")
    assert "kp_calls" in page.text("#view .hint")


@check
def comparison(page: Browser) -> None:
    """The page is of: dpNic"""
    def boxes() -> dict[str, Any]:
        return page.run("""return Object.fromEntries([...document.querySelectorAll(".box")].map(
            ({textContent, dataset, style}) => [textContent, [Number(dataset.a), Number(dataset.b),
                style.backgroundColor.match(/\\d+/g).map(Number)]]))""")

    rows = kp("diff", "dpNic")["rows"]
    same([(row["symbol"], row["verdict"], row["new_cost"]) for row in table(page, "changes")],
         [(row["symbol"], row["verdict"], row["new_cost"]) for row in rows])
    rows = kp("diff", "--inclusive", "dpNic")["rows"][1:]
    same({row["verdict"] for row in rows}, {"more", "less", "noise"})
    for row in rows:
        old, new, (red, _, blue) = boxes()[row["symbol"]]
        same([round(old), round(new)], [row["old_cost"], row["new_cost"]])
        same("more" if red - blue > 40 else "less" if blue - red > 40 else "noise", row["verdict"])
    assert any("comparing build" in note for note in page.texts("#notes li"))
    show(page, "width", "new")
    assert "dp_gone" not in boxes()


@check
def filtered_comparison(page: Browser) -> None:
    """The page is of: dpNic --inclusive -e dp_copy,memcpy"""
    assert "Running, old against new: --inclusive -e dp_copy -e memcpy" in page.text("#description")
    total = kp("diff", "--inclusive", "dpNic", "-e", "dp_copy,memcpy")["rows"][0]
    change = f"({total['change_percent']:+.1f}%); verdict: {total['verdict']}"
    assert change in page.text("#pointed")
    assert "dp_copy" not in page.texts(".box")


def source_agrees(page: Browser, function: str, *words: str) -> None:
    rows = kp("report", "--inclusive", "--by=line", "-i", function, "dpNic", *words)["rows"]
    assert rows
    same({int(row["text"].split()[0]): (row["self"], row["total"]) for row in table(page, "code")
          if row["total"] and "\u21b3" not in row["text"]},
         {int(row["line"].split(":")[1]): (row["self_samples"], row["cost"]) for row in rows})


@check
def source(page: Browser) -> None:
    """The page is of: dpNic, as the guest case "stacks" recorded it"""
    page.resize(1280, 700)
    pick(page, "dp_share_50")
    assert "the hot line" in page.text("#code .target") and in_sight(page, "#code .target")
    source_agrees(page, "dp_share_50")
    show(page, "pane", "assembly")
    assert "<sched_clock>" in page.text("#code") and in_sight(page, "#code .target")
    show(page, "pane", "source")
    pick(page, "dp_thread")
    assert in_sight(page, "#code .target")
    source_agrees(page, "dp_thread")
    whole = table(page, "code")
    page.choose("from", "traffic")
    source_agrees(page, "dp_thread", "--since=traffic")
    assert table(page, "code") != whole


@check
def changed_source(page: Browser) -> None:
    assert in_sight(page, "#notes .warning") and "dpNic.c" in page.text("#notes .warning")
    pick(page, "dp_sum")
    assert "not the one that was built" in page.text("#detail .warning")


@check
def slow_calls(page: Browser) -> None:
    """The page is of: timed, as the guest case "calls_slow" recorded it"""
    case = Path(os.environ["DIR"]).parent
    calls = [call for name in ("init", "slow")
             for call in json.loads((case / f"{name}.json").read_text())["slow"]]
    page.click(".finding .kind", "slow-call")
    same([(row["elapsed"], row["function"]) for row in table(page, "slow-calls")],
         sorted(((call["elapsed_ns"], call["symbol"]) for call in calls), reverse=True))
    page.click('#slow-calls [data-column="function"]', "timed_xmit")
    assert "timed_xmit" in page.texts("#lanes .lane-bar")
    same(table(page, "call-tree")[0]["slowest_ns"],
         max(call["elapsed_ns"] for call in calls if call["symbol"] == "timed_xmit"))
    same(json.loads(paste(f"{page.text('#command')} --format=json"))["slow"],
         json.loads((case / "slow.json").read_text())["slow"])


@check
def stalls(page: Browser) -> None:
    """The page is of: stalling, as the guest case "stalls" recorded it"""
    show(page, "view", "stalls")
    told = json.loads(paste(f"{page.text('#command')} --format=json"))["stalls"]
    same([row["elapsed"] for row in table(page, "stalls")], [one["elapsed_ns"] for one in told])
    position = [one["symbol"] for one in told].index("stalling_send")
    page.open(f"{page.address()}&stall={position}")
    same([row["ns"] for row in table(page, "steps")],
         [step["ns"] for step in told[position]["steps"]])
    assert "the cause" in page.text("#code .picked-line")
    assert page.texts("#lanes .arrows line")
    page.click('#steps [data-column="what"]')
    assert "the victim's wait" in page.text("#code .picked-line")
    page.drag(page.point(".lane-track", across=0.3), page.point(".lane-track", across=0.6))
    assert "part=" in page.address()
    page.click(".lane-axis button")
    assert "part=" not in page.address()


@check
def early_cause(page: Browser) -> None:
    show(page, "view", "stalls")
    same(page.text("#picked"), "dp_reset")


@check
def slow_calls_left_out(page: Browser) -> None:
    show(page, "view", "calls")
    assert "leaves out" in page.text("#view .hint")


@check
def hostile(page: Browser) -> None:
    name = "</script><img/src=x>"
    for view in "", "flame", "lines", "functions":
        show(page, "view", view)
        assert name in page.text("#view")
        same(page.texts("img, #chart b, select b"), [])
    page.choose("task", "<b>'&\"")
    functions_agree(page)
    same(page.text(".mark button"), "<b>")
    pick(page, name)
    page.open(page.address())
    same(page.text("#picked"), name)


@check
def long_recording(page: Browser) -> None:
    """Steps are then many slices long, and runs lie days apart."""
    assert len(page.texts(".step")) <= 210
    same(len(page.texts(".gap")), 1)
    assert len(page.texts("#axis span")) >= 4
    drag_between_marks(page)
    functions_agree(page, "--since=first", "--until=second")
    page.drag(page.point("#track", across=0.07), page.point("#track", across=0.9))
    assert "--since=@" in page.text("#command")
    functions_agree(page, *shlex.split(page.text("#command"))[2:])


@check
def large(page: Browser) -> None:
    """Prints the milliseconds until the page was drawn."""
    print(page.run("return document.body.dataset.readyAt"))
    same(selected_count(page), 100000)
    show(page, "view", "functions")
    assert "200 of 5000 rows" in page.text("#view")
    show(page, "view", "flame")
    same(box_counts(page)[0], ("all", 100000))


def main(browsers: str, name: str, path: str) -> None:
    for browser in browsers.split(","):
        page = BROWSERS[browser]()
        try:
            page.resize(1280, 900)
            page.open(Path(path).resolve().as_uri())
            CHECKS[name](page)
            same(page.complaints(), [])
            same(page.run("return performance.getEntriesByType('resource').length"), 0)
        finally:
            try:
                if os.environ.get("SCREENSHOTS"):
                    page.screenshot(Path(os.environ["SCREENSHOTS"]) / f"{name}-{browser}.png")
            finally:
                page.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
