"""speedscope.py PACKAGE FILE: imports a file into speedscope, and prints "NAME SELF-PERCENT" rows.

PACKAGE is the directory that npm installed. The file gets in as its own command passes one.
"""
import base64
import json
import re
import sys
import tempfile
from pathlib import Path

from browser import Chromium, eventually

# Each row of its Sandwich view, which has a total, a self time and a name.
ROWS = "return [...document.querySelectorAll('tr')].map(({innerText}) => innerText)"


def main(package: str, path: str) -> None:
    contents = base64.b64encode(Path(path).read_bytes()).decode()
    page = Chromium()
    try:
        with tempfile.NamedTemporaryFile("w", suffix=".js") as loader:
            loader.write(f"speedscope.loadFileFromBase64({json.dumps(path)}, '{contents}')")
            loader.flush()
            index = Path(package, "dist/release/index.html").resolve().as_uri()
            page.resize(1280, 900)
            page.send("Navigate", url=f"{index}#localProfilePath={loader.name}&view=sandwich")
            eventually("the import", lambda: len(page.run(ROWS)) > 1)
        for row in page.run(ROWS):
            if found := re.search(r"%\).*\(<?([\d.]+)%\)\s*(.+)", row, re.DOTALL):
                print(found[2].strip(), found[1])
    finally:
        page.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
