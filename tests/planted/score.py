#!/usr/bin/python3
"""score.py BUILD OUTPUT: judges the summary of each trial that `run` left in OUTPUT, as TAP.

A fault is found if the first finding is a suspect of the right kind at a guilty line. A healthy
control passes if it has no suspect, and says where its time goes.
"""
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def summarize(build: Path, output: Path, trial: Json, view: str = "--summary") -> Json:
    report = subprocess.run(
        [build / "kp_report", view, "--format=json", "-p", output / "modules",
         f"--session-dir={output / trial['case'] / 'session'}", f"session:{trial['name']}",
         *trial["selection"]], capture_output=True, text=True, check=False)
    if report.returncode:
        raise LookupError(f"{report.stderr.strip()}; see {output / trial['case'] / 'log'}")
    return json.loads(report.stdout)


def is_guilty(trial: Json, finding: Json) -> bool:
    function = finding["symbol"].partition(".")[0]
    return ((finding["line"] in trial["lines"] or function in trial["symbols"])
            and finding["kind"] in trial["kinds"])


def judge(trial: Json, summary: Json) -> tuple[bool, str]:
    findings = summary["findings"]
    suspects = sum(finding["suspect"] for finding in findings)
    if trial["healthy"]:
        return not suspects and summary["running_ns"] > 0, f"{suspects} suspects"
    for rank, finding in enumerate(findings, 1):
        if is_guilty(trial, finding):
            flaws = [f"without '{word}'" for word in trial["says"] if word not in finding["text"]]
            flaws += [f"among {suspects} suspects"] if trial["alone"] and suspects > 1 else []
            found = rank == 1 and (finding["suspect"] or trial["cost"]) and not flaws
            return found, ", ".join([f"rank {rank}", "suspect" if finding["suspect"] else "cost",
                                     *flaws])
    return False, "no finding"


def missing_waits(build: Path, output: Path, trial: Json) -> list[str]:
    rows = summarize(build, output, trial, "--waits")["rows"] if trial["ends"] else []
    ended = {row["kind"] for row in rows if row["part"] == "ended"}
    return [kind for kind in trial["ends"] if kind not in ended]


def report_trial(build: Path, output: Path, trial: Json) -> bool:
    try:
        summary = summarize(build, output, trial)
        missing = missing_waits(build, output, trial)
    except LookupError as error:
        print(f"not ok - {trial['name']}: {error}")
        return False
    passed, verdict = judge(trial, summary)
    if missing:
        passed, verdict = False, f"{verdict}, and it ended no wait for {' or '.join(missing)}"
    status = "ok" if passed else "# missed" if trial["may_miss"] else "not ok"
    print(f"{status} - {trial['name']}: {verdict}")
    for finding in [] if passed else summary["findings"][:3]:
        print("#    ", *(finding[key] for key in ("kind", "symbol", "line", "text")))
    return passed


def main(build: Path, output: Path) -> None:
    trials = json.loads((output / "trials.json").read_text())
    results = [(trial, report_trial(build, output, trial)) for trial in trials]
    faults = [passed for trial, passed in results if not trial["healthy"]]
    controls = [passed for trial, passed in results if trial["healthy"]]
    print(f"# {sum(faults)} of {len(faults)} faults came first; "
          f"{sum(controls)} of {len(controls)} healthy controls had no suspect")
    sys.exit(not all(passed or trial["may_miss"] for trial, passed in results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
