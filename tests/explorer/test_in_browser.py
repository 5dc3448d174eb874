import io

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="alert(1)">'
SLOW = {"timeout": 60_000}


def drag(page, *places):
    """Through places that are given as shares of the map's width and height."""
    box = page.locator("#map").bounding_box()
    first, *rest = np.array(places) * [box["width"], box["height"]] + [box["x"], box["y"]]
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=3)
    page.mouse.up()


def rename(page, old, new):
    page.locator("summary:visible", has_text=old).click()
    expect(page.locator("#name")).to_have_value(old.removeprefix("Domain "))
    page.fill("#name", new)
    page.keyboard.press("Enter")


def test_a_session_from_renaming_to_saving(address, visit, out):
    page = visit(address)
    names = page.locator("summary:visible b")
    expect(page.locator("#save")).to_be_disabled()
    rename(page, "Domain 1", MARKUP)
    expect(names.first).to_have_text(MARKUP)
    expect(page.locator("#name")).to_have_value(MARKUP)
    page.click("[data-action=split] button")
    expect(names).to_have_count(5, **SLOW)
    page.locator("summary:visible", has_text="Domain 4").click()
    page.select_option("#target", label="Domain 3")
    page.click("[data-action=merge] button")
    expect(names).to_have_count(4)
    page.keyboard.press("Control+z")
    expect(names).to_have_count(5, **SLOW)

    page.check("[value=draw]")
    drag(page, (0.4, 0.5), (0.6, 0.5))
    expect(page.locator("#message")).to_have_text("Type the region's name first.")
    page.fill("#stroke-name", "Middle")
    drag(page, (0.4, 0.5), (0.6, 0.5))
    expect(names.first).to_have_text("Middle", **SLOW)
    page.check("[value=lasso]")
    drag(page, (0.15, 0.02), (0.85, 0.02), (0.85, 0.3), (0.15, 0.3))
    size = page.locator("#region-markers b").inner_text().split()[0]
    page.locator("#region-markers .gene").first.click()
    expect(page.locator("#key")).to_contain_text("log-normalised")
    page.click("[data-on-region=mask]")
    expect(page.locator(".left-out")).to_have_text(size, **SLOW)

    shown = names.all_inner_texts()
    page.reload()
    expect(page.locator("#status")).to_have_text("Unsaved changes")
    expect(names).to_have_text(shown)
    page.click("#save")
    expect(page.locator("#command")).to_contain_text("explorer_guide.csv", **SLOW)
    saved = pd.read_csv(out / "domains.csv")["domain"]
    assert (saved.isna().sum(), "Middle" in set(saved)) == (int(size), True)


def test_a_tab_that_is_behind_is_told_so_and_catches_up(address, visit):
    one, other = visit(address), visit(address)
    expect(other.locator("#methods")).to_be_attached(**SLOW)
    rename(one, "Domain 1", "First")
    expect(one.locator("#status")).to_have_text("Unsaved changes")
    rename(other, "Domain 1", "Second")
    expect(other.locator("#status")).to_contain_text("changed in another tab")
    expect(other.locator("summary:visible b").first).to_have_text("First")


def test_columns_and_the_full_image_come_from_the_server(address, visit):
    page = visit(address)
    page.select_option("#colour", label="annotation")
    expect(page.locator("#key li")).to_have_text([f"Layer {i}" for i in (1, 2, 3, 4)])
    page.fill("#opacity", "0")
    for _ in range(5):
        page.click("#zoom-in")
    for _ in range(100):
        shot = Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB")
        if (red := (np.asarray(shot)[..., 0] > 220).mean()) > 0.3:
            break
    assert 0.3 < red < 0.6  # the preview blurs the stripes to purple
