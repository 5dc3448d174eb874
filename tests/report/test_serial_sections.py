import numpy as np
import pytest
from playwright.sync_api import expect

import parcella


def test_the_report_steps_through_the_sections_at_their_heights(study, visit, tmp_path):
    adata = study(sections=("A", "<b>B", "C"))
    turned = (adata.obs["section"] == "C").to_numpy()
    adata.obsm["spatial"][turned] = adata.obsm["spatial"][turned][:, ::-1] + 900
    parcella.align(adata, z={"A": 0, "<b>B": 10, "C": 100})
    parcella.write_report(adata, tmp_path / "report.html")
    part = visit(tmp_path / "report.html").locator("#serial_sections")
    shown, boxes = part.locator("img:visible"), []
    for step, title in enumerate(["A, z = 0 µm", "<b>B, z = 10 µm", "C, z = 100 µm"]):
        part.locator("[type=range]").fill(str(step))
        expect(part.locator("h3")).to_have_text(title)
        expect(shown).to_have_attribute("alt", title)
        box, mark = shown.bounding_box(), part.locator(".ruler .current").bounding_box()
        boxes.append([box["x"], box["width"], box["height"], mark["x"]])
    boxes = np.array(boxes)
    assert np.ptp(boxes[:, :3], axis=0).max() < 6
    assert (boxes[1, 3] - boxes[0, 3]) / np.ptp(boxes[:, 3]) == pytest.approx(0.1, abs=0.01)
    part.locator("[type=checkbox]").check()
    expect(shown).to_have_count(2)
    # Domain 3 is 400 by 100 µm, and the sections stand for 10, 50 and 90 µm.
    volume = part.locator(".volumes tr").last.locator("td").nth(1).inner_text()
    assert float(volume) == pytest.approx(0.006, rel=0.02)


def test_sections_that_are_not_aligned_have_no_such_part(study, written):
    assert "Sections in 3-D" not in written(study())[0]


def test_an_alignment_of_other_sections_is_left_out_with_a_note(study, written):
    adata = parcella.align(study(), copy=True)
    adata.obs["section"] = adata.obs["section"].cat.rename_categories(["A", "C"])
    assert "was not aligned: run parcella.align again" in written(adata)[0]
