"""Headless Chromium and Firefox behind one small interface, with real pointer and key input.

Both run with their own use of the network turned off. Debian has no geckodriver, so Firefox is
driven through Marionette, the protocol that geckodriver itself speaks to it.
"""
import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# WebDriver's codes for the keys that are no letters.
KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue007", "Shift": "\ue008",
        "Escape": "\ue00c", "Left": "\ue012", "Up": "\ue013", "Right": "\ue014", "Down": "\ue015"}

Point = tuple[int, int]


def eventually(what: str, condition: Callable[[], Any]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.05)


class Browser:
    def send(self, command: str, **parameters: Any) -> Any:
        """Takes the names that Marionette has for WebDriver's commands."""
        raise NotImplementedError

    def resize(self, width: int, height: int) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def complaints(self) -> list[Any]:
        return self.run("return [...document.querySelectorAll('meta[name=error]')]"
                        ".map((error) => error.content)")

    def run(self, script: str, *arguments: Any) -> Any:
        return self.send("ExecuteScript", script=script, args=list(arguments))

    def open(self, address: str) -> None:
        self.send("Navigate", url="about:blank")
        self.send("Navigate", url=address)
        try:
            eventually("the drawing", lambda: self.run("return document.body.dataset.readyAt"))
        except AssertionError as failure:
            raise AssertionError(self.complaints()) from failure
        self.run("""window.addEventListener("error", ({message}) => document.head.append(
            Object.assign(document.createElement("meta"), {name: "error", content: message})))""")

    def address(self) -> str:
        return self.run("return location.href")

    def back(self) -> None:
        before = self.address()
        self.run("history.back()")
        eventually("going back", lambda: self.address() != before)

    def texts(self, selector: str) -> list[str]:
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map((element) => element.textContent)", selector)

    def text(self, selector: str) -> str:
        found = self.texts(selector)
        assert found, f"there is no {selector}"
        return found[0]

    def point(self, selector: str, text: str | None = None, across: float = 0.5) -> Point:
        """Scrolls to the first such element, which must then be the topmost at that point."""
        found = self.run("""
            const [selector, text, across] = arguments;
            const element = [...document.querySelectorAll(selector)].find(
                (candidate) => text === null || candidate.textContent === text);
            if (!element) return null;
            element.scrollIntoView({block: "nearest", inline: "nearest"});
            const {left, top, width, height} = element.getBoundingClientRect();
            const point = [left + across * width, top + height / 2].map(Math.round);
            return element.contains(document.elementFromPoint(...point)) ? point : null;
            """, selector, text, across)
        assert found, f"{selector} {text} cannot be pointed at"
        return found[0], found[1]

    def drag(self, start: Point, end: Point, pointer: str = "mouse") -> None:
        moves = [{"type": "pointerMove", "x": x, "y": y, "duration": 0} for x, y in (start, end)]
        self.send("PerformActions", actions=[{
            "type": "pointer", "id": pointer, "parameters": {"pointerType": pointer},
            "actions": [moves[0], {"type": "pointerDown", "button": 0},
                        *moves[1:] * (start != end), {"type": "pointerUp", "button": 0}]}])

    def click(self, selector: str, text: str | None = None, across: float = 0.5) -> None:
        point = self.point(selector, text, across)
        self.drag(point, point)

    def press(self, *chords: str) -> None:
        """Each is a letter, one of KEYS, or several of those joined by '+'."""
        actions = []
        for chord in chords:
            keys = [KEYS.get(key, key) for key in chord.split("+")]
            actions += [{"type": "keyDown", "value": key} for key in keys]
            actions += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def choose(self, name: str, text: str) -> None:
        """A drop-down list opens outside the page, where WebDriver's pointer cannot reach."""
        assert self.run("""
            const list = document.querySelector(`select[data-key="${arguments[0]}"]`);
            list.selectedIndex = [...list.options].findIndex(({text}) => text === arguments[1]);
            return list.selectedIndex >= 0 && list.dispatchEvent(new Event("change"));
            """, name, text), f"{name} does not offer {text}"

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.send("TakeScreenshot", full=False)))


class Chromium(Browser):
    COMMANDS = {"Navigate": "get", "ExecuteScript": "w3cExecuteScript",
                "PerformActions": "actions", "TakeScreenshot": "screenshot"}

    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update",
                     # Or it ignores the changes of an address beyond 200 in ten seconds.
                     "disable-ipc-flooding-protection",
                     "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(f"--{flag}")
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver") or ""),
                                       options=options)

    def send(self, command: str, **parameters: Any) -> Any:
        return self.driver.execute(self.COMMANDS[command], parameters)["value"]

    def resize(self, width: int, height: int) -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600})

    def complaints(self) -> list[Any]:
        return self.driver.get_log("browser")

    def close(self) -> None:
        self.driver.quit()


class Firefox(Browser):
    PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True,
                   "network.manage-offline-status": False,
                   "network.captive-portal-service.enabled": False,
                   "network.connectivity-service.enabled": False}

    def __init__(self) -> None:
        self.profile = tempfile.TemporaryDirectory()
        directory = Path(self.profile.name)
        (directory / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in self.PREFERENCES.items()))
        self.process = subprocess.Popen(
            [shutil.which("firefox-esr") or "firefox", "--headless", "--marionette", "--offline",
             "--no-remote", "--profile", directory],
            env={**os.environ, "HOME": str(directory)},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self.connect(directory / "MarionetteActivePort")
        except BaseException:
            self.close()
            raise

    def connect(self, port: Path) -> None:
        eventually("Firefox's start", lambda: port.exists() and port.read_text())
        self.stream = socket.create_connection(
            ("127.0.0.1", int(port.read_text())), timeout=300).makefile("rwb")
        self.receive()
        self.send("NewSession")

    def receive(self) -> Any:
        """A packet is its length, a colon and JSON."""
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def send(self, command: str, **parameters: Any) -> Any:
        packet = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(packet), packet))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value") if result else None

    def resize(self, width: int, height: int) -> None:
        """No window is narrower than about 500 pixels."""
        self.send("SetWindowRect", width=width, height=height + 85)

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        self.profile.cleanup()


BROWSERS: dict[str, Callable[[], Browser]] = {"chromium": Chromium, "firefox": Firefox}
