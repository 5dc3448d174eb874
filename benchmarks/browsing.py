"""Headless Chromium, and the seconds from an action in the page until its answer is painted."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
TIMED = """async ([action, gene]) => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const $ = (id) => document.getElementById(id), start = performance.now();
  if (action === "gene") {
    $("search").value = gene;
    $("search").dispatchEvent(new Event("input"));
    $("search").dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    while (!$("key").textContent.startsWith(gene + " ")) await frame();
  } else if (action === "hover") {
    $("map").dispatchEvent(new PointerEvent("pointermove", { clientX: 450, clientY: 450 }));
  } else $(action).click();
  await frame();
  return (performance.now() - start) / 1000;
}"""


@contextmanager
def chromium() -> Iterator[Page]:
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        yield page


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def opening(page: Page, address: str) -> float:
    return seconds(lambda: (page.goto(address), page.wait_for_selector("body.ready")))


def response(page: Page, action: str, gene: str = "") -> float:
    """`action` is "gene", "hover" or the id of a button."""
    return page.evaluate(TIMED, [action, gene])
