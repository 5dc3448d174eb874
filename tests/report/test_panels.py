import html
import sys

import numpy as np
import pandas as pd
import pytest

import parcella
from parcella import InputError
from parcella.report import panels
from parcella.report.panel import reported

MODULE = """
from parcella.pl.measures import Measure
from parcella.report.panel import Panel


class Hotspots(Panel):
    heading = "Hot spots"
    place = 65
    takes = {"hotspots": {"domain", "gene"}}

    def genes(self):
        yield list(self.tables["hotspots"]["gene"])

    def maps(self):
        yield Measure("Heat", "", self.stored.coordinates[:, 0])

    def methods(self):
        yield "Hot spots were felt by hand."
"""
TEMPLATE = """
{% macro notice() %}<p>Mind the heat.</p>{% endmacro %}
{% macro badge(domain) %}<mark>warm {{ domain }}</mark>{% endmacro %}
{% call show.part(panel, "Where it is hot.") %}
  {% for row in panel.tables.hotspots.itertuples() %}
  <p>{{ show.domain(row.domain) }} {{ show.gene(row.gene) }} {{ row.remark }}</p>
  {% endfor %}
  {{ show.thumbnails(panel) }}
{% endcall %}
"""


@pytest.fixture
def new_panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panels")
    (folder / "hotspots.py").write_text(MODULE)
    (folder / "hotspots.html").write_text(TEMPLATE)
    panels.__path__.append(str(folder))
    yield
    panels.__path__.remove(str(folder))
    sys.modules.pop(f"{panels.__name__}.hotspots", None)


@pytest.mark.usefixtures("new_panel")
def test_a_module_and_a_template_make_a_panel(study, written):
    table = pd.DataFrame({"domain": [2], "gene": "g9", "remark": "<b>"})
    text, data = written(study(), **reported({"hotspots": table, "summary": table}))
    assert text.index("Markers at a") < text.index("Hot spots Where") < text.index("Shared and")
    assert "2 g9 &lt;b&gt;" in text
    assert text.index("Mind the heat.") < text.index("Domain 2 warm 2")
    assert "or more. Hot spots were felt by hand." in text
    maps = {(layer["group"], layer["name"]) for layer in data["result"]["layers"]}
    assert ("Hot spots", "Heat") in maps
    assert 9 in data["genes"]["bundles"][0]["genes"][:4]
    assert "hot" not in written(study())[0].lower()
    with pytest.raises(InputError, match=r"hotspots lacks the columns \['gene'\]"):
        written(study(), hotspots=table[["domain"]])


def test_a_table_that_no_panel_takes_is_refused(study, written):
    with pytest.raises(TypeError, match="unexpected keyword argument 'marker'"):
        written(study(), marker=pd.DataFrame())
    with pytest.raises(InputError, match="terms must be a table"):
        written(study(), terms="terms.csv")


def test_what_was_inferred_stands_above_the_map(study, written):
    adata = study()
    assert "inferred" not in written(adata)[0]
    adata.uns["domain"]["inferred"] = np.array(["Logs were undone.", "B is foreign."] * 2, object)
    text, _ = written(adata)
    assert "inferred about the data Logs were undone. B is foreign. Colour by" in text
    adata.uns["domain"]["inferred"] = [f"Core {i} is odd." for i in range(1000)]
    text, _ = written(adata)
    assert "Core 24 is odd. 950 more such sentences" in text
    assert "Core 999 is odd." in text


def test_the_size_of_the_correction_is_listed_for_each_batch(study, written):
    adata = study()
    assert "Correction between" not in written(adata)[0]
    sizes = {"batch": ["A", "B"], "spots": 392, "removed": [0.31, 0.4], "kept": [1.5, 0]}
    adata.uns["domain"]["batches"] = pd.DataFrame(sizes)
    assert "Kept as tissue A 392 0.31 1.50 B 392 0.40 0.00" in written(adata)[0]


@pytest.mark.parametrize(
    ("record", "removed"),
    [
        ({"one_slide": np.False_}, True),
        ({"one_slide": np.True_}, False),
        (
            {"batches": pd.DataFrame({"batch": ["a"], "spots": 9, "removed": 0.1, "kept": 0.2})},
            False,
        ),
    ],
)
def test_only_an_older_result_says_that_all_differences_were_removed(
    study, written, record, removed
):
    adata = study()
    adata.uns["domain"] |= record
    adata.uns["domain"]["params"]["integrate"] = True
    assert ("between whole sections were removed" in written(adata)[0]) == removed


def test_a_prediction_claims_no_clustering_but_tells_of_curation(study, written):
    adata = study()
    adata.uns["domain"]["params"]["method"] = "model"
    parcella.biology.rename(adata, {"1": "Cortex"})
    text, _ = written(adata)
    assert "saved model were assigned to 784 spots from 2 sections" in text
    assert "then curated" in text
    assert "was divided" not in text


def test_domains_are_shared_or_private_by_section_and_by_the_sheets_columns(study, written):
    adata = study(sections=("A", "B", "C"))
    obs = adata.obs
    obs["patient"] = obs["section"].map({"A": "P1", "B": "P1", "C": "P2"})
    obs["organ"], obs["blank"] = "brain", ""
    obs.loc[(obs["domain"] == "1") & (obs["section"] == "C"), "domain"] = "3"
    obs.loc[(obs["domain"] == "2") & (obs["section"] != "C"), "domain"] = "3"
    adata.uns["sheet_columns"] = np.array(["patient", "organ", "blank", "dropped"], object)
    text, _ = written(adata)
    assert (
        "Domain By section By patient 1 shared by 2 of 3 private to “P1” "
        "2 private to “C” private to “P2” 3 shared by 3 of 3 shared by 2 of 2 "
        "Shares by section A B C Shares by patient P1 P2"
    ) in text
    assert "Domain 1 only in patient P1" in text
    assert "Domain 2 only in section C" in text
    assert "patient P" not in written(adata, by=[])[0]
    del adata.uns["sheet_columns"]
    assert written(adata, by="patient")[0] == text
    with pytest.raises(InputError, match="no column 'donor'"):
        written(adata, by="donor")


def test_a_comparison_tells_how_its_samples_were_used(study, written):
    adata = study(6, list("ABCDEF"))
    adata.obs["donor"] = adata.obs["section"].map(dict(zip("ABCDEF", "112233", strict=True)))
    adata.obs["arm"] = np.where(adata.obs["section"].isin(list("ACE")), "control", "drug")
    design = {"condition": "arm", "replicate": "donor"}
    genes, shares = (
        parcella.compare(adata, **design),
        parcella.biology.compare_shares(adata, **design),
    )
    text, _ = written(adata, comparison=genes, share_comparison=shares)
    page, paragraph = html.unescape(text).split("A paragraph for a paper")
    assert page.count(genes.attrs["notes"][0]) == 1
    assert f"{genes.attrs['methods']} {shares.attrs['methods']}" in paragraph
    assert "across domains" in paragraph


def test_the_parts_below_the_map_do_not_grow_with_the_sections(study, written, tmp_path):
    sizes = []
    for count in (150, 600):
        names = [f"core {i:03}" for i in range(count)]
        adata = study(4, names)
        del adata.uns["spatial"]
        batches = pd.DataFrame({"batch": names, "spots": 32, "removed": range(count), "kept": 0.5})
        adata.uns["domain"]["batches"] = batches
        scores = pd.DataFrame({"ari": [*np.linspace(0.2, 0.6, count), 0.5]}, [*names, "all"])
        text, data = written(adata, scores=scores)
        page = (tmp_path / "report.html").read_text("utf-8")
        sizes.append(page.index("</main>") - page.index("<nav"))
    assert sizes[1] < 1.01 * sizes[0]
    assert len(data["layout"]["sections"]) == 600
    assert "core 599 32 599 0.50 These 24 of the 600" in text
    assert "Highest section all Adjusted Rand index 0.20 0.40 0.60 0.50" in text
