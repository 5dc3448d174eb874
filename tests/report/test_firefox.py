import base64
import io
import itertools
import json
import re
import shutil
import subprocess
import time

import numpy as np
import pytest
from PIL import Image
from websockets.sync.client import connect

import parcella

ENTER, LEFT = "\ue007", "\ue012"


class Firefox:
    """Playwright drives only its own build, so this speaks the standard, WebDriver BiDi."""

    def __init__(self, socket):
        self.socket, self.numbers = socket, itertools.count()
        self.ask("session.new", capabilities={})
        self.tab = self.ask("browsingContext.getTree")["contexts"][0]["context"]

    def ask(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(60))
        assert answer["type"] == "success", answer
        return answer["result"]

    def evaluate(self, expression):
        target = {"context": self.tab}
        answer = self.ask(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        return answer["result"].get("value")

    def type(self, element, keys):
        self.evaluate(f"document.getElementById('{element}').focus()")
        presses = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        actions = [{"type": "key", "id": "keyboard", "actions": presses}]
        self.ask("input.performActions", context=self.tab, actions=actions)

    def text(self, element):
        return self.evaluate(f"document.getElementById('{element}').innerText")

    def screenshot(self):
        shot = self.ask("browsingContext.captureScreenshot", context=self.tab)
        return io.BytesIO(base64.b64decode(shot["data"]))


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("there is no Firefox on PATH")
    (profile := tmp_path / "profile").mkdir()
    # Firefox is to look up none of its makers' servers.
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(
                found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line))
            )
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def area(png, colour):
    with Image.open(png) as picture:
        return (np.asarray(picture.convert("RGB")) == colour).all(axis=2).sum()


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_report_draws_finds_a_gene_and_saves_a_picture(firefox, study, tmp_path):
    red, blue, darkest = (255, 0, 0), (0, 0, 255), (34, 17, 80)
    parcella.write_report(study(), report := tmp_path / "report.html")
    firefox.ask(
        "browsingContext.navigate", context=firefox.tab, url=report.as_uri(), wait="complete"
    )
    until(lambda: firefox.evaluate("document.body.matches('.ready')"))
    shot = firefox.screenshot()
    assert area(shot, blue) / area(shot, red) == pytest.approx(2, rel=0.1)
    allowed = {"type": "allowed", "destinationFolder": str(tmp_path)}
    firefox.ask("browser.setDownloadBehavior", downloadBehavior=allowed)
    firefox.evaluate("document.getElementById('save-png').click()")
    saved = tmp_path / "Tissue_domains_Domains.png"
    until(lambda: saved.exists() and saved.read_bytes().endswith(b"IEND\xaeB`\x82"))
    assert area(saved, blue) / area(saved, red) == pytest.approx(2, rel=0.1)
    firefox.type("search", f"G1{ENTER}")
    until(lambda: "g1 (log-normalised)" in firefox.text("key"))
    until(lambda: area(firefox.screenshot(), darkest) > 100)
    firefox.type("map", LEFT)
    until(lambda: "g1: " in firefox.text("tip"))
