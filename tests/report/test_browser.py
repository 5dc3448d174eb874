import io
import re
import time
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import parcella
from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import store_levels

RED, GREEN, BLUE, BLACK = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0)
DARKEST = (34, 17, 80)


@pytest.fixture(scope="module")
def report(study, tmp_path_factory):
    adata, path = study(), tmp_path_factory.mktemp("report") / "report.html"
    terms = pd.DataFrame({"domain": ["2"], "term": "myelination", "genes": "g1", "padj": 1e-5})
    parcella.write_report(adata, path, terms=terms.assign(overlap=3, set_size=9))
    return path


def where(page, colour):
    """The x and y, in the window, of the map's pixels that have a colour."""
    frame = page.locator("#map").bounding_box()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=frame))).convert("RGB"))
    pixels = pixels[:-75].astype(int)  # without the key and the scale bar
    found = np.abs(pixels - colour).max(axis=2) < 8
    return np.argwhere(found)[:, ::-1] + [frame["x"], frame["y"]]


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline


def inside(page, colour):
    pixels = where(page, colour)
    return pixels[np.abs(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()].tolist()


@pytest.mark.parametrize("side", [14, 120], ids=["discs", "pixels"])
def test_the_map_has_the_tissues_orientation_and_lies_on_its_image(visit, study, tmp_path, side):
    parcella.write_report(study(side, ["A"]), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    red, green, blue = (where(page, colour) for colour in (RED, GREEN, BLUE))
    assert red[:, 0].max() <= green[:, 0].min() + 1
    assert green[:, 1].max() <= blue[:, 1].min() + 1
    assert np.ptp(blue[:, 0]) / np.ptp(blue[:, 1]) == pytest.approx(4, rel=0.05)
    page.fill("#opacity", "0")
    eventually(lambda: len(where(page, RED)) == 0)
    half_a_spot = np.ptp(blue[:, 0]) / side / 4
    assert where(page, BLACK).mean(axis=0) == pytest.approx(red.mean(axis=0) + half_a_spot, abs=3)


def test_hover_and_click_tell_of_the_domain_under_the_pointer(visit, report):
    page = visit(report)
    page.select_option("#section", label="B")
    page.mouse.move(*inside(page, RED))
    expect(page.locator("#tip")).to_contain_text("Domain 1\nConfidence: 0.5\nB\nspot-")
    page.mouse.click(*inside(page, GREEN))
    entry = page.locator("details[open]")
    expect(entry.locator("summary b")).to_have_text("Domain 2")
    expect(entry.locator(".markers .gene").first).to_have_text("g1")
    expect(entry.locator(".terms")).to_contain_text("myelination")
    eventually(lambda: len(where(page, RED)) == 0)
    entry.locator("summary").click()
    eventually(lambda: len(where(page, RED)) > 0)


def test_a_marker_or_a_measure_colours_the_map(visit, report):
    page = visit(report)
    page.select_option("#section", label="A")
    green = where(page, GREEN)
    page.locator("summary:visible", has_text="Domain 2").click()
    page.locator("details[open] .gene").first.click()
    expect(page.locator("#key b")).to_have_text("g1 (log-normalised)")
    high = where(page, DARKEST)
    assert (np.abs(high - green.mean(axis=0)) <= np.ptp(green, axis=0) / 2 + 2).all()
    assert len(high) > 100
    page.select_option("#colour", label="Confidence")
    expect(page.locator("#key b")).to_have_text("Confidence")
    assert len(where(page, DARKEST)) > 2.5 * len(green)
    page.locator("#quality figure").last.click()
    expect(page.locator("#key b")).to_have_text("Mitochondrial share (%)")


def test_the_map_zooms_pans_and_fits_again(visit, report):
    page = visit(report)
    whole, (x, y) = where(page, RED), inside(page, GREEN)
    page.click("#zoom-in")
    zoomed = where(page, GREEN)
    assert zoomed[:, 0].min() == pytest.approx(whole[:, 0].max(), abs=30)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 80, y)
    page.mouse.up()
    assert where(page, GREEN)[:, 0].min() == pytest.approx(zoomed[:, 0].min() - 80, abs=1)
    expect(page.locator("details[open]")).to_have_count(0)
    page.click("#zoom-reset")
    assert np.array_equal(where(page, RED), whole)
    page.mouse.move(*inside(page, RED))
    page.keyboard.down("Control")
    for _ in range(3):
        page.mouse.wheel(0, -100)
    eventually(lambda: len(where(page, RED)) > 2 * len(whole))


def test_another_number_of_domains_keeps_the_matching_colours(visit, report):
    page = visit(report)
    blue = where(page, BLUE)
    page.select_option("#level", label="2 domains")
    entries = page.locator("details:visible")
    expect(entries).to_have_count(2)
    expect(entries.last).to_contain_text("The same as reported domain 3")
    assert np.array_equal(where(page, BLUE), blue)
    assert min(len(where(page, RED)), len(where(page, GREEN))) == 0


def test_a_volume_can_be_seen_slab_by_slab(visit, study, tmp_path):
    adata = study(sections=["A"])
    adata.obsm["spatial"] = np.column_stack([adata.obsm["spatial"], adata.obs["domain"].cat.codes])
    parcella.write_report(adata, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.fill("#depth", "8")
    expect(page.locator("#slab")).to_have_text("z from 1.75 to 2 µm")
    assert len(where(page, RED)) == 0 < len(where(page, BLUE))


def test_each_of_very_many_sections_has_room_on_the_map(visit, study, tmp_path):
    adata = study(2, [f"core {i}" for i in range(2000)])
    del adata.uns["spatial"]
    adata.obs["domain"] = np.where(adata.obs["section"] == "core 1999", "1", "2")
    parcella.write_report(adata[:, []].copy(), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    frame = page.locator("#map").bounding_box()
    assert (np.ptp(where(page, GREEN), axis=0) > 0.75 * frame["height"]).all()
    page.select_option("#section", label="core 1999")
    page.mouse.move(*inside(page, RED))
    expect(page.locator("#tip")).to_contain_text("core 1999")


def test_markup_in_names_stays_text(visit, study, tmp_path):
    def name(kind):
        return f'={kind}"\'></script><!--<script><u id="made">{{{{ 7 * 7 }}}}&amp;'

    adata = study(sections=[name("section"), "B"])
    adata.obs_names = [name("spot") + spot for spot in adata.obs_names]
    adata.var_names = [name("gene"), *adata.var_names[1:]]
    parcella.biology.rename(adata, {"1": name("domain")})
    adata.uns["domain"]["params"]["settings"] = {name("setting"): name("value")}
    adata.uns["domain"]["inferred"] = [name("inferred")]
    batches = {"batch": [name("batch"), "B"], "spots": 392, "removed": 1.0, "kept": 0.0}
    adata.uns["domain"]["batches"] = pd.DataFrame(batches)
    adata.obs[name("column")] = np.where(adata.obs["domain"] == "2", name("group"), "other")
    row = {"domain": [name("domain")], "padj": 0.001, "share": 0.5, "gene": name("gene")}
    row |= {"term": name("term"), "genes": name("gene"), "overlap": 2, "set_size": 5}
    row |= {"condition": name("condition"), "reference": name("reference"), "morans_i": 0.5}
    row |= {"cell_type": name("type"), "log2_fold_change": 1.0, "reference_share": 0.2}
    tables = ("terms", "spatial_genes", "composition", "comparison", "share_comparison")
    options = dict.fromkeys(tables, pd.DataFrame(row)) | {"by": name("column")}
    path = tmp_path / "report.html"
    parcella.write_report(adata, path, title=name("title"), notes=[name("note")], **options)
    page = visit(path)
    page.select_option("#section", label=name("section"))
    page.fill("#search", name("gene"))
    page.keyboard.press("Enter")
    expect(page.locator("#key b")).to_contain_text(name("gene"))
    page.mouse.move(*inside(page, DARKEST))
    for kind in ("domain", "gene", "section", "spot"):
        expect(page.locator("#tip")).to_contain_text(name(kind))
    with page.expect_download() as saved:
        page.click("#save-svg")
    assert name("gene") in "".join(ElementTree.parse(saved.value.path()).getroot().itertext())
    shown = page.locator("header, main").all_text_contents()
    for kind in ("title", "note", "term", "type", "condition", "reference", "setting", "value"):
        assert name(kind) in "".join(shown)
    for kind in ("inferred", "batch", "column", "group"):
        assert name(kind) in "".join(shown)
    assert page.locator("u, #made").count() == 0


def test_the_methods_paragraph_can_be_copied(visit, report):
    page = visit(report)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    assert "784 spots from 2 sections" in page.evaluate("navigator.clipboard.readText()")


def test_a_click_in_the_tree_shows_that_domain_of_that_level(visit, study, tmp_path):
    adata = study()
    codes, x = adata.obs["domain"].cat.codes.to_numpy(), adata.obsm["spatial"][:, 0]
    store_levels(Stored(adata), {4: (codes + ((codes == 2) & (x > 300)), np.ones(len(x)))})
    parcella.biology.rename(adata, {"3": "<b>Deep"})
    parcella.write_report(adata, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.locator(".tree button", has_text="<b>Deep.1").click()
    expect(page.locator("#level option:checked")).to_have_text("4 domains")
    entry = page.locator("details[open]")
    expect(entry).to_contain_text("Part of reported domain <b>Deep")
    expect(entry.locator(".gene").first).to_have_text("g2")
    eventually(lambda: len(where(page, RED)) == 0 < len(where(page, BLUE)))


def test_any_gene_is_found_and_its_highest_value_is_read_exactly(visit, study, tmp_path):
    adata = study(sections=["A"])
    adata.var_names = [*adata.var_names[:10], "Xrare1", "Rare"]
    adata.X[:, 11], adata.X[175, 11] = 1, 5000
    parcella.write_report(adata, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.fill("#search", "none such")
    expect(page.locator("#matches")).to_have_text("The data have no such gene.")
    page.fill("#search", " RARE")
    expect(page.locator("#matches li")).to_have_text(["Rare", "Xrare1"])
    page.locator("#matches li").first.click()
    expect(page.locator("#key")).to_contain_text("≥")
    totals, name = adata.X.sum(axis=1), page.locator("#tip")
    page.focus("#map")
    page.keyboard.press("ArrowLeft")
    expect(name).to_contain_text("spot-")
    start = int(name.inner_text().split("spot-")[1])
    for key in ["ArrowLeft"] * (start % 28 - 175 % 28) + ["ArrowUp"] * (start // 28 - 175 // 28):
        page.keyboard.press(key)
    highest = np.log1p(5000 * np.median(totals) / totals[175])
    expect(name).to_have_text(f"Domain 1\nRare: {round(float(highest), 2):g}\nspot-175")
    page.keyboard.press("Enter")
    expect(page.locator("details[open] summary b")).to_have_text("Domain 1")


def test_the_view_is_saved_with_its_title_legend_and_scale_bar(visit, report):
    page, files = visit(report), {}
    page.select_option("#section", label="B")
    where(page, RED)
    for kind in "svg", "png":
        with page.expect_download() as saved:
            page.click(f"#save-{kind}")
        files[kind] = saved.value.path()
    assert saved.value.suggested_filename == "Tissue_domains_B_Domains.png"
    root = ElementTree.parse(files["svg"]).getroot()
    title, _, *legend, bar = (text.text for text in root.iterfind(".//{*}text"))
    assert (title, legend) == ("Tissue domains, B: Domains", ["Domain 1", "Domain 2", "Domain 3"])
    x = [float(spot.get("cx")) for spot in root.iterfind("{*}svg//{*}circle")]
    microns = float(root.findall("{*}rect")[-1].get("width")) / np.ptp(x) * 27 * 200 / 14
    assert (len(x), bar) == (392, f"{microns:.0f} µm")
    pixels = np.asarray(Image.open(files["png"]).convert("RGB"))
    red, blue = ((pixels == colour).all(axis=2).sum() for colour in (RED, BLUE))
    assert pixels.shape[1] == 3 * int(root.get("width"))
    assert blue / red == pytest.approx(2, rel=0.05)


def test_no_table_stands_under_the_map_of_another_level(visit, report):
    page = visit(report)
    page.select_option("#level", label="2 domains")
    expect(page.locator("section:visible h2")).to_have_text(
        ["Levels", "Number of domains", "Methods"]
    )
    page.get_by_text("Back to the reported domains").click()
    expect(page.locator(".dots")).to_be_visible()
    expect(page.locator("details:visible")).to_have_count(3)


def test_the_list_gives_the_shares_of_the_chosen_section(visit, study, tmp_path):
    adata = study()
    adata.obs.loc[(adata.obs["section"] == "B") & (adata.obs["domain"] == "2"), "domain"] = "1"
    parcella.write_report(adata, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    expect(page.locator(".share:visible")).to_have_text(["38%", "13%", "50%"])
    page.select_option("#section", label="B")
    expect(page.locator(".share:visible")).to_have_text(["50%", "none", "50%"])
    page.locator("summary:visible").first.click()
    expect(page.locator(".size:visible")).to_have_text("196 spots in B, mean confidence 0.75.")


def test_the_wheel_scrolls_the_page_both_ways_over_the_map(visit, report):
    page = visit(report)
    page.mouse.move(400, 300)
    for step, end in (100, 100), (-100, 0):
        page.mouse.wheel(0, step)
        page.wait_for_function(f"() => scrollY === {end}")
    expect(page.locator("#map")).not_to_have_class("zoomed")


@pytest.fixture(scope="module")
def crowded(study, tmp_path_factory):
    """Long names and long lists."""
    adata, path = study(), tmp_path_factory.mktemp("crowded") / "report.html"
    adata.var_names = [f"ENSG0000012345{i}" for i in range(12)]
    parcella.biology.rename(adata, {"1": (long := "Invasive_carcinoma_" * 3 + "end")})
    rows = pd.DataFrame({"domain": long, "padj": 1e-4, "gene": np.resize(adata.var_names, 36)})
    terms = rows.assign(term=[f"term {i}" for i in range(36)], genes="A, B", overlap=2, set_size=9)
    changes = rows.assign(condition="drug", reference="none", log2_fold_change=[1.0, -1] * 18)
    signals = rows.assign(sender=long, receiver="2", score=2.0).drop(columns="domain")
    signals = signals.assign(ligand=adata.var_names[0], receptor=adata.var_names[1])
    parcella.write_report(adata, path, title=long, terms=terms, comparison=changes, signals=signals)
    return path


def test_a_list_says_how_long_it_is_and_unfolds(visit, crowded):
    page = visit(crowded)
    page.locator("summary:visible").first.click()
    listing = page.locator(".listing", has=page.locator(".terms"))
    expect(listing.locator("td:first-child:visible")).to_have_count(8)
    expect(listing).to_contain_text("The first 8 of 36 significant terms.")
    listing.get_by_text("Show all").click()
    expect(listing.locator("td:first-child:visible")).to_have_count(36)
    page.focus(".terms")
    for _ in range(2):
        page.keyboard.press("ArrowDown")
    expect(page.locator("#tip")).to_have_text(re.compile(r"term \d+: A, B"))
    expect(page.locator("#conditions")).to_contain_text("The first 6 of 18 genes.")


def test_a_signal_is_mapped_by_its_ligand_in_the_sender_and_its_receptor_in_the_receiver(
    visit, crowded
):
    page = visit(crowded)
    red = where(page, RED)
    page.get_by_text("Map both").first.click()
    expect(page.locator("#key li")).to_have_text(
        [re.compile("50 in Invasive"), "ENSG00000123451 in Domain 2", "Neither"]
    )
    page.evaluate("scrollTo(0, 0)")
    assert where(page, (47, 111, 196)).mean(axis=0) == pytest.approx(red.mean(axis=0), abs=3)


@pytest.mark.parametrize("phone", [False, True], ids=["laptop", "phone"])
def test_long_names_and_wide_tables_stay_on_the_screen(visit, crowded, phone):
    page = visit(crowded, phone)
    page.locator("summary:visible").first.click()
    spilling = "(all) => all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.id)"
    assert page.locator("html, #domains, .card, .scrolling").evaluate_all(spilling) == []
    assert (
        max(gene.bounding_box()["height"] for gene in page.locator("td .gene:visible").all()) < 25
    )


def test_a_finger_reads_a_spot_a_share_and_a_dot(visit, report):
    page = visit(report, phone=True)
    page.touchscreen.tap(*inside(page, GREEN))
    expect(page.locator("#tip")).to_contain_text("Domain 2\nConfidence: 1")
    page.locator(".stacks i").first.tap()
    expect(page.locator("#tip")).to_have_text("A, domain 1: 25%")
    page.locator(".dots [data-tip]").first.tap()
    expect(page.locator("#tip")).to_contain_text("g0 in 1: detected in 100%")
