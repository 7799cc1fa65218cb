#!/usr/bin/python3
"""plant.py KERNEL-HOME OUTPUT [PATTERN]...: prepares the trials that `run` has chosen.

It takes the drivers of drivers/*.sh from the kernel's source, inserts the faults of faults/*.toml,
and writes OUTPUT/modules to be built, OUTPUT/cases to be run and OUTPUT/trials.json to be scored.
A driver with a line `# builtin: NAME...` goes back into the kernel's tree, which only kasan has.
A fault is a table [DRIVER.NAME], with these keys:

    sizes      a trial for each, which the fault's text gets as SIZE. The largest fault comes last
    edits      a list of {function, before, insert}. The text goes before the first line of that
               function that contains `before`, or without that above the function. PLANTED is
               true in it while this fault is on, and /* guilty */ marks the lines to be found
    kinds      those that the finding may have
    symbols    functions whose findings are right whatever their line
    cost       true if the finding need not be a suspect, as a healthy driver may do the same
    says       words that the finding's sentence must have
    alone      true if it must be the only suspect, though it makes others wait
    ends       kinds of other tasks' waits that `kp_report --waits` must give to the driver
    may_miss   sizes that are scored, and do not fail the suite
    short      true if the last size is a part of the short form
    work       the driver's work_NAME ("default"), which runs for `seconds` (1)
    reload     true if the recording takes in insmod and rmmod
    record     options of kp_start ("--waits")
    qemu       more arguments for QEMU, which give it a boot of its own

One with no edits is a healthy control.
"""
import fnmatch
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEBIAN_HZ = 250
# Under KASAN it takes most of a second to start a program.
DEBUG_SLOWNESS = 4


@dataclass
class Fault:
    driver: str
    name: str
    number: int
    sizes: list[int] = field(default_factory=lambda: [0])
    edits: list[dict[str, str]] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    symbols: list[str] = field(default_factory=list)
    cost: bool = False
    says: list[str] = field(default_factory=list)
    alone: bool = False
    ends: list[str] = field(default_factory=list)
    may_miss: list[int] = field(default_factory=list)
    short: bool = False
    work: str = "default"
    seconds: int = 1
    reload: bool = False
    record: str = "--waits"
    qemu: str = ""

    def trial_name(self, size: int) -> str:
        return f"{self.driver}-{self.name}" + (f"-{size}" if self.edits else "")


Trial = tuple[Fault, int]


def read_faults() -> list[Fault]:
    faults: list[Fault] = []
    for path in sorted(HERE.glob("faults/*.toml")):
        for driver, tables in tomllib.loads(path.read_text()).items():
            for name, keys in tables.items():
                number = 1 + sum(fault.driver == driver and bool(fault.edits) for fault in faults)
                faults.append(Fault(driver, name, number if "edits" in keys else 0, **keys))
    return faults


def is_chosen(fault: Fault, size: int, patterns: list[str]) -> bool:
    if patterns:
        return any(fnmatch.fnmatch(fault.trial_name(size), pattern) for pattern in patterns)
    return os.environ.get("KPROF_SWEEP") == "full" or (fault.short and size == fault.sizes[-1])


def script_of(driver: str) -> str:
    return (HERE / "drivers" / f"{driver}.sh").read_text()


def words_of(driver: str, key: str) -> list[str]:
    return " ".join(re.findall(rf"^# {key}: (.*)", script_of(driver), re.MULTILINE)).split()


def can_have(home: Path, driver: str) -> bool:
    return (home / "linux").exists() or not words_of(driver, "builtin")


def unpack_sources(home: Path) -> Path:
    """Each pass through the tarball takes a quarter of a minute, so one serves all drivers."""
    tree = home / "source"
    wanted = {path for script in HERE.glob("drivers/*.sh")
              if can_have(home, script.stem)
              for path in words_of(script.stem, "sources") if not (tree / path).exists()}
    if wanted:
        partial = home / f"source.{os.getpid()}"
        partial.mkdir()
        subprocess.run(["tar", "-C", partial, "-xf", home / "source.tar.xz", "--strip-components=1",
                        "--wildcards", "--no-wildcards-match-slash",
                        *(f"*/{path}" for path in wanted)], check=True)
        shutil.copytree(partial, tree, dirs_exist_ok=True)
        shutil.rmtree(partial)
    return tree


def apply_edit(sources: dict[str, str], fault: Fault, edit: dict[str, str]) -> None:
    definition = re.compile(rf"^(?:[a-z][^\n;(]*[ *])?{edit['function']} ?\([^;{{]*\n{{\n.*?^}}",
                            re.MULTILINE | re.DOTALL)
    text = re.sub(r"\bPLANTED\b", f"PLANTED_IS({fault.number})", edit["insert"].strip("\n"))
    text = text.replace("/* guilty */", f"/* guilty of {fault.name} */")
    text = textwrap.indent(text, "\t" if "before" in edit else "")
    for name, source in sources.items():
        function = definition.search(source)
        at = source.find(edit.get("before", ""), *function.span()) if function else -1
        if at >= 0:
            at = source.rfind("\n", 0, at) + 1
            sources[name] = f"{source[:at]}{text}\n{source[at:]}"
            return
    sys.exit(f"plant.py: this kernel's {fault.driver} has no '{edit.get('before', '')}' in "
             f"{edit['function']}(); give the fault {fault.name} another anchor")


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def origin_of(driver: str, tree: Path) -> Path:
    first = tree / words_of(driver, "sources")[0]
    return first if first.is_dir() else first.parent


def plant(driver: str, faults: list[Fault], tree: Path, folder: Path) -> dict[str, str]:
    """Writes the driver's sources, and returns them by name."""
    objects = words_of(driver, "objects")
    sources = {f"{name}.c": '#include "planted.h"\n' +
               (origin_of(driver, tree) / f"{name}.c").read_text() for name in objects}
    for fault in faults:
        for edit in fault.edits if fault.driver == driver else []:
            apply_edit(sources, fault, edit)
    sources[f"{objects[0]}.c"] += "PLANTED_PARAMETERS;\n"
    for name, text in sources.items():
        write_if_changed(folder / name, text)
    write_if_changed(folder / "planted.h", (HERE / "planted.h").read_text())
    return sources


def make_module(driver: str, tree: Path, folder: Path) -> None:
    origin, objects = origin_of(driver, tree), words_of(driver, "objects")
    headers = [*origin.glob("*.h"), *(tree / path for path in words_of(driver, "sources")[1:])]
    for header in headers:
        # Each lies where the driver's #include looks for it.
        place = folder / "include/a/b" / os.path.relpath(header, origin)
        write_if_changed(Path(os.path.normpath(place)), header.read_text())
    (folder / "include/a/b").mkdir(parents=True, exist_ok=True)
    parts = "" if objects == [driver] else f"{driver}-y := {' '.join(f'{o}.o' for o in objects)}\n"
    write_if_changed(folder / "Kbuild",
                     f"obj-m := {driver}.o\n{parts}ccflags-y := -g -Wno-misleading-indentation "
                     "-I$(src)/include/a/b\n")


def delay_calibration(home: Path) -> str:
    """On a busy host an x86 guest's second CPU can measure udelay() wrong a thousandfold."""
    speed = re.search(r"^cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    if not speed or home.name == "arm64" or os.environ.get("PLANTED_CLOCK") == "instructions":
        return ""
    return f"lpj={int(speed[1]) * 1_000_000 // DEBIAN_HZ}"


def write_case(home: Path, path: Path, trials: list[Trial]) -> None:
    first = trials[0][0]
    lines = [script_of(first.driver), "# seconds: 900", f"# qemu: {first.qemu}",
             f"# append: {delay_calibration(home)}",
             f"# clock: {os.environ.get('PLANTED_CLOCK', 'real')}", (HERE / "trial.sh").read_text()]
    if home.name == "arm64":
        # An emulated counter's interrupt is so slow that the kernel would allow only one a tick.
        lines.append("echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent")
    slowness = DEBUG_SLOWNESS if home.name == "kasan" else 1
    builtin = [f"--driver={name}" for name in words_of(first.driver, "builtin")]
    for fault, size in sorted(trials, key=lambda trial: (trial[0].record, not trial[0].reload)):
        lines.append(f"trial {fault.trial_name(size)} {fault.number} {size} {fault.work} "
                     f"{fault.seconds * slowness} {'reloaded' if fault.reload else 'loaded'} "
                     + " ".join([fault.record, *builtin]))
    write_if_changed(path, "\n".join([*lines, "unload_driver\n"]))


def describe(trial: Trial, case: str, sources: dict[str, str], home: Path) -> dict[str, object]:
    fault, size = trial
    builtin = words_of(fault.driver, "builtin")
    guilty = [f"{name}:{number}" for name, text in sources.items()
              for number, line in enumerate(text.split("\n"), 1)
              if f"/* guilty of {fault.name} */" in line]
    return {"name": fault.trial_name(size), "case": case,
            "selection": [*builtin, "-p", str(home / "linux")] if builtin else [fault.driver],
            "healthy": not fault.edits, "lines": guilty, "symbols": fault.symbols,
            "says": fault.says, "alone": fault.alone, "ends": fault.ends,
            "kinds": fault.kinds, "cost": fault.cost, "may_miss": size in fault.may_miss}


def main(home: Path, output: Path, patterns: list[str]) -> None:
    faults = read_faults()
    trials = [(fault, size) for fault in faults for size in fault.sizes
              if is_chosen(fault, size, patterns) and can_have(home, fault.driver)]
    if not trials:
        sys.exit(f"plant.py: no trial matches {' '.join(patterns)}")
    tree = unpack_sources(home)
    drivers = sorted({fault.driver for fault, _ in trials})
    machines = sorted({"", *(fault.qemu for fault, _ in trials)})
    described = []
    shutil.rmtree(output / "cases", ignore_errors=True)
    modules = [driver for driver in drivers if not words_of(driver, "builtin")]
    write_if_changed(output / "modules/Kbuild",
                     f"obj-m := {' '.join(f'{module}/' for module in modules)}\n")
    for driver in drivers:
        if driver in modules:
            sources = plant(driver, faults, tree, output / "modules" / driver)
            make_module(driver, tree, output / "modules" / driver)
        else:
            sources = plant(driver, faults, tree, origin_of(driver, home / "linux"))
        for boot, machine in enumerate(machines):
            own = [(fault, size) for fault, size in trials
                   if (fault.driver, fault.qemu) == (driver, machine)]
            if own:
                shutil.rmtree(output / f"{driver}.{boot}", ignore_errors=True)
                write_case(home, output / "cases" / str(boot) / f"{driver}.{boot}.sh", own)
            described += [describe(trial, f"{driver}.{boot}", sources, home) for trial in own]
    (output / "trials.json").write_text(json.dumps(described, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
