"""Drives headless Chromium over its debugging pipe."""

import base64
import json
import os
import select
import shutil
import subprocess
from contextlib import contextmanager

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
)
PATIENCE_SECONDS = 90


@contextmanager
def open_browser(folder):
    program = shutil.which("chromium")
    assert program, "Chromium is not on PATH: run tests/engines/install/browser.sh"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *FLAGS, *as_root]
    with subprocess.Popen(
        [*command, f"--user-data-dir={folder}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._sent, self._session = process, b"", 0, {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0], "Chromium is silent"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self.events += [message] if "method" in message else []
        return message

    def visit(self, path, *, scheme="light", width=1280, height=900, media="", fragment=""):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.send(
            "Emulation.setEmulatedMedia",
            media=media,
            features=[{"name": "prefers-color-scheme", "value": scheme}],
        )
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri() + fragment)
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, script):
        reply = self.send("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        """Of the matching elements that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => e.textContent.trim())")

    def click(self, selector):
        x, y = self.evaluate(
            f"""(element => {{
                element.scrollIntoView({{block: "center"}});
                const box = element.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            }})(document.querySelector({json.dumps(selector)}))"""
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector, text):
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
