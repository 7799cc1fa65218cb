#!/usr/bin/python3
"""manual.py CHECK: holds the manual against the programs, and prints what does not agree.

What is checked is read from the manual itself, so a new example, option or key is tested as soon as
it is written down. manual.bats makes the sessions that the examples are run on.
"""
import csv
import io
import json
import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any, Callable, Iterator

SOURCE = Path(os.environ["SOURCE"])
BUILD = Path(os.environ["BUILD"])
PROGRAMS = sorted(path.name for path in [BUILD / "kprofd", *BUILD.glob("kp_*")])
ALL_PAGES = [SOURCE / "README.md", SOURCE / "CONTRIBUTING.md", *sorted(SOURCE.glob("doc/*.md"))]
# The other pages speak of kprof's source and of its build.
USER_PAGES = [page for page in ALL_PAGES
              if page.stem not in ("CONTRIBUTING", "architecture", "building", "format")]

READERS = ("kp_report", "kp_annotate", "kp_diff", "kp_export", "kp_archive")
# Options of other programs that the manual names without their program.
FOREIGN_OPTIONS = {"--disable-bpf", "--inclusive=yes", "-ffunction-sections", "-B"}
# Examples of what a failure looks like.
FAILING_EXAMPLES = {"kp_report lifeA"}

# The commands whose JSON has, between them, the keys that a page documents.
JSON_OF_PAGE = {
    "reports": ["kp_report --inclusive", "kp_report -l dpSlow", "kp_report --by=line dpSlow"],
    "measures": [f"kp_report --{name} dpSlow" for name in ("waits", "wall", "irqs-off", "memory")],
    "interrupts": ["kp_report --interrupts dpSlow"],
    "events": ["kp_report --drops --by=field:reason"],
    "requests": ["kp_report --requests --histogram dpNic", "kp_report --drops dpNic"],
    "stalls": ["kp_report --stalls dpNic"],
    "symptoms": ["kp_report --summary dpSlow"],
    "comparing": ["kp_diff dpNic", "kp_diff --summary dpNic"],
    "safety": ["kp_report"],
    "calls": ["kp_calls --show timed"],
}
# Words that stand among the keys, but are none.
NOT_KEYS = {"kprobes", "opgprof", "opimport"}

# Columns are only ever added at the end.
CSV_COLUMNS = {
    "kp_report": "samples,percent,cost,error_percent,image,build_id",
    "kp_report -l dpNic": "samples,percent,cost,error_percent,image,build_id,symbol,section",
    "kp_report -lg dpNic": "samples,percent,cost,error_percent,line,image,build_id,symbol,section",
    "kp_report -d dpNic": "vma,samples,percent,cost,error_percent,image,build_id,symbol,section",
    "kp_report -c": "function,function_image,role,samples,percent,cost,error_percent,image,symbol",
    "kp_report --tree":
        "depth,samples,percent,cost,error_percent,self_samples,self_percent,image,symbol",
    "kp_report --inclusive":
        "samples,percent,cost,error_percent,self_samples,self_percent,image,symbol",
    "kp_report --boundary dpNic":
        "samples,percent,cost,error_percent,crossing,image,symbol,caller,caller_image",
    "kp_report --by=time,task,cpu,context":
        "samples,percent,cost,error_percent,time,time_ns,duration_ns,cpu,context,tgid,tid,comm",
    "kp_report --waits":
        "total_ns,percent,waits,max_ns,runnable_ns,kind,line,image,symbol,woken_by",
    "kp_report --wall": "total_ns,percent,cost,running_ns,waiting_ns,image,build_id,symbol,section",
    "kp_report --irqs-off": "total_ns,percent,windows,max_ns,line,image,symbol",
    "kp_report --memory": "bytes,percent,allocations,live_bytes,live_allocations,leaked_bytes,"
                          "leaked_allocations,line,image,symbol",
    "kp_report --summary": "kind,symbol,line,text,command,image,total_ns,bytes,suspect",
    "kp_annotate dpSlow": "samples,percent,cost,error_percent,line,image,symbol,source,inlined,"
                          "inlined_into,inlined_samples",
    "kp_diff dpNic": "old_samples,old_percent,old_cost,new_samples,new_percent,new_cost,"
                     "change_percent,verdict,image,symbol",
    "kp_diff --summary dpNic":
        "verdict,change_percent,old_cost,new_cost,per,figure,image,symbol,line,callee",
    "kp_calls --show timed": "calls,total_ns,self_ns,mean_ns,p99_ns,max_ns,away_ns,context,symbol,"
                             "image,elapsed_p50_ns,elapsed_p99_ns,elapsed_max_ns,too_short",
}


def run(*words: str) -> subprocess.CompletedProcess[str]:
    """In the current directory, which has the session directory."""
    environment = os.environ | {"KPROF_SESSION_DIR": f"{os.getcwd()}/kprof"}
    return subprocess.run(words, env=environment, capture_output=True, text=True, errors="replace",
                          check=False)


def output_of(command: str, *more: str) -> str:
    result = run(*command.split(), *more)
    if result.returncode:
        sys.exit(f"{command}: {result.stderr}")
    return result.stdout


def own_text(page: Path) -> str:
    """The page without the first column of the tables that translate from other tools."""
    if page.stem == "migrating":
        return re.sub(r"^\|[^|]*", "", page.read_text(), flags=re.MULTILINE)
    return page.read_text()


def code_spans(text: str) -> list[str]:
    prose = re.sub(r"^    .*|``.*?``", "", text, flags=re.MULTILINE)
    return [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose)]


def command_lines(page: Path) -> Iterator[list[str]]:
    """The words of each command of kprof's that the page shows, up to a pipe or a `--`."""
    text = own_text(page)
    for line in re.findall(r"^    +(.*)", text, re.MULTILINE) + code_spans(text):
        match = re.match(r"(?:\$ )?(?:sudo )?((?:kp_\w+|kprofd)(?: .*|$))", line)
        if match:
            command = re.sub(r"\$\(.*?\)", "1", match[1])
            yield shlex.split(re.split(r" (?:--|\||&&)(?: |$)| [>#]", command)[0])


@cache
def accepts(program: str, option: str) -> bool:
    """--help ends the program before it acts. An option with a value swallows the first one."""
    result = run(program, option.partition("=")[0], "--help", "--help")
    return result.returncode == 0 or (result.returncode == 2 and " takes " in result.stderr)


def options_in(words: list[str]) -> Iterator[str]:
    return (word for word in words if re.match(r"--?[a-zA-Z]", word) and "*" not in word)


def check_links() -> Iterator[str]:
    for page in ALL_PAGES:
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists():
                yield f"{page.name}: there is no {name}"
            elif anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                if anchor not in (re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in titles):
                    yield f"{page.name}: there is no heading for {link}"
    for page in SOURCE.glob("doc/*.md"):
        for index in "README.md", "data/local.mk":
            if f"doc/{page.name}" not in (SOURCE / index).read_text():
                yield f"{index} does not list {page.name}"


def check_paths() -> Iterator[str]:
    for page in ALL_PAGES:
        for span in code_spans(page.read_text()):
            path = span.split()[0]
            if re.fullmatch(r"(libop|daemon|utils|tests|doc|include)/[\w./-]*", path):
                if not (SOURCE / path).exists() and not (BUILD / path).exists():
                    yield f"{page.name}: there is no {path}"


def check_names() -> Iterator[str]:
    symbols = output_of("nm -D --defined-only -j", f"{BUILD}/.libs/libkprof.so.0").split()
    declared = re.findall(r"^int (\w+)\(", (SOURCE / "include/kprof.h").read_text(), re.MULTILINE)
    macros = re.findall(r"#define (\w+)\(", (SOURCE / "include/kprof_driver.h").read_text())
    manual = "".join(page.read_text() for page in USER_PAGES)
    functions = set(re.findall(r"\b(kp(?:rof)?_\w+)\(", manual))
    commands = set(re.findall(r"\b(kp_\w+|kprofd)\b(?!\()", manual))
    for name in commands ^ set(PROGRAMS):
        yield f"the command {name} is only in the manual, or only in the build"
    for name in functions ^ {*symbols, *macros}:
        yield f"the function {name} is only in the manual, or only in the library"
    for name in set(symbols) - set(declared):
        yield f"kprof.h does not declare {name}"


def check_options() -> Iterator[str]:
    for page in USER_PAGES:
        for program, *words in command_lines(page):
            for option in options_in(words):
                if program in PROGRAMS and not accepts(program, option):
                    yield f"{page.name}: {program} does not take {option}"
        named = [program for program in PROGRAMS if program in page.read_text()]
        for span in code_spans(own_text(page)):
            if span.startswith("-") and span not in FOREIGN_OPTIONS:
                for option in options_in(span.partition(" -- ")[0].split()):
                    if not any(accepts(program, option) for program in named + PROGRAMS):
                        yield f"{page.name}: no command takes {option}"


def check_tags() -> Iterator[str]:
    text = (SOURCE / "doc/reports.md").read_text()
    tags = {tag for span in code_spans(text) for tag in re.findall(r"(?:^| )([a-z-]+):", span)}
    if len(tags) < 10:
        yield f"reports.md has only the tags {tags}"
    for tag in [*tags, "nonsense"]:
        refused = f"there is no '{tag}:'" in run("kp_report", f"{tag}:1").stderr
        if refused != (tag == "nonsense"):
            yield f"reports.md and kp_report disagree on whether {tag}: is a tag"


def is_example(words: list[str]) -> bool:
    """It only reads, is more than a mention, and has no word such as NAME to be filled in."""
    if words[0] not in READERS and "--show" not in words:
        return False
    if any(re.search(r"\b[A-Z]{3,}\b", word) for word in words):
        return False
    return any(not word.startswith("-") for word in words[1:])


def check_examples() -> Iterator[str]:
    examples = {shlex.join(words): page for page in USER_PAGES for words in command_lines(page)
                if is_example(words)}
    if len(examples) < 40:
        yield f"only {len(examples)} examples were found"
    for example, page in examples.items():
        typed = example.replace("~/", "./")
        if typed.startswith("kp_calls"):
            typed = typed.replace("dpNic", "timed")  # the only driver with a stored trace
        result = run(*shlex.split(typed))
        status = int(example in FAILING_EXAMPLES)
        if result.returncode != status:
            yield f"{page.name}: {example}\n    {result.stderr.strip()}"
        elif status == 0 and not result.stdout and "-o" not in example.split():
            yield f"{page.name}: {example}\n    prints nothing"


def documented_keys(page: Path) -> Iterator[str]:
    """The words in a table's column "JSON", in a table of keys or counters, and in a paragraph
    that speaks of JSON from there on."""
    for paragraph in page.read_text().split("\n\n"):
        if not paragraph.startswith("|"):
            text = "".join(re.split(r"(JSON|`[^`]*--format=json`)", paragraph, maxsplit=1)[1:])
        else:
            head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]]
                              for line in paragraph.splitlines())
            if "JSON" in head:
                text = " ".join(row[head.index("JSON")] for row in rows)
            elif head[0] in ("Key of a row", "Counter") or head == ["Key", "Contents"]:
                text = paragraph
            else:
                continue
        for span in code_spans(text):
            if re.fullmatch(r"[a-z][a-z0-9_]*", span) and span not in PROGRAMS:
                yield span


def words_of(value: Any) -> Iterator[str]:
    """The keys and strings of a JSON value, at any depth."""
    if isinstance(value, dict):
        yield from value
        yield from words_of(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from words_of(item)
    elif isinstance(value, str):
        yield value


def check_json() -> Iterator[str]:
    for page in USER_PAGES:
        keys = set(documented_keys(page)) - NOT_KEYS
        commands = JSON_OF_PAGE.get(page.stem, [])
        if commands and not keys:
            yield f"{page.name}: no keys were found"
        for command in commands:
            keys -= set(words_of(json.loads(output_of(command, "--format=json"))))
        for key in sorted(keys):
            yield f"{page.name}: '{key}' is in the JSON of none of {commands}"


def agrees(field: str, value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        return True  # CSV has its own way to write those
    if isinstance(value, str):
        return field.removeprefix("'") == value
    return abs(float(field) - value) <= 1e-4 + abs(value) * 1e-6


def check_csv() -> Iterator[str]:
    for command, columns in CSV_COLUMNS.items():
        text = output_of(command, "--format=csv")
        head = text.partition("\n")[0].strip()
        if not f"{head},".startswith(f"{columns},"):
            yield f"{command}: the columns are {head}, and were {columns}"
        if command.startswith("kp_calls"):
            continue  # its JSON has a row for each function, and its CSV one for each context too
        whole = json.loads(output_of(command, "--format=json"))
        rows = whole["findings" if "kp_report --summary" in command else "rows"]
        lines = list(csv.DictReader(io.StringIO(text)))
        if not rows or len(rows) != len(lines):
            yield f"{command}: JSON has {len(rows)} rows, and CSV {len(lines)}"
        for row, line in zip(rows, lines):
            for key, field in line.items():
                if not agrees(field, row.get(key)):
                    yield f"{command}: {key} is {field} in CSV, and {row[key]} in JSON"


CHECKS: dict[str, Callable[[], Iterator[str]]] = {
    "links": check_links, "paths": check_paths, "names": check_names, "options": check_options,
    "tags": check_tags, "examples": check_examples, "json": check_json, "csv": check_csv,
}

if __name__ == "__main__":
    sys.exit("\n".join(CHECKS[sys.argv[1]]()) or None)
