#!/usr/bin/python3
"""layers.py BUILD: checks the structure that doc/architecture.md describes, and prints TAP.

Who uses whom is read from the symbols of BUILD's object files and from the #include lines, so a
declaration by hand hides nothing, and neither does a macro or an inline function.
"""
import graphlib
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

SOURCE = Path(__file__).resolve().parent.parent
LAYERS = ["base", "cli", "event", "kernel", "image", "modules", "store", "control", "board",
          "record", "trace", "symbols", "profile", "view", "render", "action"]
LAST_LAYER_OF_DAEMON = "record"
LAST_LAYER_OF_RECORDER = "trace"
FOLDERS = ["libop", "daemon", "recorder", "utils", "libkprof"]
STAND_FOR_LIBRARIES = [Path("recorder/absent"), Path("recorder/tiny_libc")]

# The files that may name a kind or a measure: descriptors, sources, aggregates and findings.
MAY_NAME_KINDS = ["libop/store/format/stack_kind.*", "libop/store/format/older_formats.*",
                  "libop/profile/select/measure.*", "daemon/source/*", "libop/record/*",
                  "libop/view/stalls/*", "libop/view/findings/stall_leads.c",
                  "libop/store/format/stretch*", "daemon/control/requests.c",
                  "libop/view/measures/*", "libop/view/findings/running*.c",
                  "libop/view/findings/handler*.c", "libop/view/findings/storm.c",
                  "libop/view/findings/summary.c"]
GENERIC_AMONG_THOSE = ["libop/record/recorder.*", "libop/record/collector.*",
                       "daemon/source/source.*"]

# For each file, without its suffix: the files that it uses, and one name or #include that shows it.
Uses = dict[Path, dict[Path, str]]


def sources(*patterns: str) -> list[Path]:
    return sorted(path.relative_to(SOURCE) for folder in FOLDERS for pattern in patterns
                  for path in (SOURCE / folder).rglob(pattern))


def symbols_used(build: Path) -> Uses:
    objects = [path.with_suffix(".o") for path in sources("*.c", "*.S")]
    built = [path for path in objects if (build / path).exists() and ".bpf" not in path.suffixes]
    listing = subprocess.run(["nm", "--extern-only", "--portability", "--print-file-name", *built],
                             cwd=build, capture_output=True, text=True, check=True).stdout
    symbols = [(Path(file).with_suffix(""), name, kind)
               for file, name, kind in re.findall(r"^(\S+): (\S+) (\w)", listing, re.MULTILINE)]
    homes = {name: file for file, name, kind in symbols
             if kind != "U" and file not in STAND_FOR_LIBRARIES}
    uses: Uses = {}
    for file, name, kind in symbols:
        if kind == "U" and name in homes:
            uses.setdefault(file, {}).setdefault(homes[name], name)
    return uses


def headers_used() -> Uses:
    uses: Uses = {}
    for file in sources("*.[ch]"):
        for name in re.findall(r'^#include "(.*)"', (SOURCE / file).read_text(), re.MULTILINE):
            folders = (str(file.parent), "libop", ".", "daemon")
            places = (SOURCE / folder / name for folder in folders)
            header = next((place.resolve() for place in places if place.exists()), None)
            if header:
                uses.setdefault(file, {})[header.relative_to(SOURCE)] = "#include"
    return uses


def each_use(*tables: Uses) -> Iterator[tuple[Path, Path, str]]:
    for table in tables:
        for user, used in table.items():
            for file, how in used.items():
                yield user, file, f"{user} uses {file} ({how})"


def depth(file: Path) -> int:
    """A file may use those of its own depth or less. Tables and public headers are for all."""
    if file.parts[0] == "libop":
        return LAYERS.index(file.parts[1])
    if file.parts[0] == "daemon":
        return LAYERS.index(LAST_LAYER_OF_DAEMON)
    if file.parts[0] == "recorder":
        return LAYERS.index(LAST_LAYER_OF_RECORDER)
    return len(LAYERS) if file.parts[0] in FOLDERS else 0


def circles(uses: Uses) -> Iterator[str]:
    graph = {user: set(used) for user, used in uses.items()}
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = list(zip(circle, circle[1:]))
        yield " ".join(f"{user} ({uses[user][used]}) ->" for user, used in steps) + f" {circle[0]}"
        graph[circle[0]].remove(circle[1])


def without_header() -> Iterator[str]:
    for file in sources("*.c"):
        is_program = file.name == "main.c" or ".bpf" in file.suffixes
        if file.parts[0] in ("libop", "daemon") and not is_program:
            if not (SOURCE / file.with_suffix(".h")).exists():
                yield f"{file} has no {file.with_suffix('.h').name}"


def without_comments(file: Path) -> str:
    return re.sub(r"/\*.*?\*/", "", (SOURCE / file).read_text(), flags=re.DOTALL)


def named_kinds() -> Iterator[str]:
    """Samples may be named, as they alone have a file a binary and a column an event."""
    header = without_comments(Path("libop/store/format/stack_kind.h"))
    enums = re.findall(r"enum kp_(?!rollup_level|weight_unit)\w+ \{(.*?)\}", header, re.DOTALL)
    names = set(re.findall(r"KP_\w+", " ".join(enums))) - {"KP_STACK_SAMPLES", "KP_STACK_KINDS"}
    for file in sources("*.[ch]"):
        if any(map(file.match, MAY_NAME_KINDS)) and not any(map(file.match, GENERIC_AMONG_THOSE)):
            continue
        for name in sorted(set(re.findall(r"KP_\w+", without_comments(file)))):
            if name in names or name.startswith("KP_MEASURE_"):
                yield f"{file} names {name}"


def named_measures_in_scripts() -> Iterator[str]:
    for file in sources("*.js"):
        code = without_comments(file)
        for match in re.finditer(r'\b(measure|detail)\.name (===|!==) "', code):
            yield f"{file} has {match.group()}..."


def main() -> int:
    calls, includes = symbols_used(Path(sys.argv[1])), headers_used()
    uses = list(each_use(calls, includes))
    checks = {
        "each layer uses only those above it":
            [text for user, used, text in uses if depth(used) > depth(user)],
        "no files call or include each other in a circle": [*circles(calls), *circles(includes)],
        "nothing outside daemon/ uses it":
            [text for user, used, text in uses if used.parts[0] == "daemon" != user.parts[0]],
        "each file of libop and the daemon has a header of its own": list(without_header()),
        "generic code asks descriptors, and names no kind or measure":
            [*named_kinds(), *named_measures_in_scripts()],
    }
    print(f"1..{len(checks)}")
    for number, (title, faults) in enumerate(checks.items(), 1):
        print(f"{'not ' if faults else ''}ok {number} {title}", *faults, sep="\n# ")
    return 1 if any(checks.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
