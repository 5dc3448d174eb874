"""The report's tables: checked, completed, and cut down to what the page shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from parcella import biology
from parcella.adapters.stored import Stored
from parcella.biology.genes.marker_genes import SIGNIFICANT
from parcella.biology.regions.summaries import touching
from parcella.core.errors import InputError
from parcella.pl.measures import QUALITY

ROWS_PER_DOMAIN = {"markers": 12, "terms": 8, "composition": 8}
SPATIAL_GENES = 24
COLUMNS = {
    "markers": {"domain", "gene", "score", "log2_fold_change", "detected_in", "padj"},
    "terms": {"domain", "term", "overlap", "set_size", "genes", "padj"},
    "spatial_genes": {"gene", "morans_i"},
    "composition": {"domain", "cell_type", "share"},
    "comparison": {"domain", "gene", "condition", "reference", "log2_fold_change", "padj"},
    "share_comparison": {"domain", "condition", "reference", "share", "reference_share", "padj"},
    "quality": {"counts", "genes"},
}


@dataclass
class Findings:
    stored: Stored
    markers: pd.DataFrame | None
    terms: pd.DataFrame | None
    spatial_genes: pd.DataFrame | None
    scores: pd.DataFrame | None
    composition: pd.DataFrame | None
    comparison: pd.DataFrame | None
    share_comparison: pd.DataFrame | None
    quality: pd.DataFrame | None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        adata, key = self.stored.adata, self.stored.key
        self.names = list(self.stored.labels.categories)
        for name in COLUMNS:
            self._check(name)
        self.shares = biology.shares(adata, key=key)
        self.touching = touching(biology.contacts(adata, key=key).to_numpy())
        if self.markers is None and len(self.names) > 1:
            self.markers = self._attempt("Markers", lambda: biology.markers(adata, key=key))
        if self.spatial_genes is not None:
            ranked = self.spatial_genes.dropna(subset="morans_i").drop_duplicates("gene")
            self.spatial_genes = ranked.nlargest(SPATIAL_GENES, "morans_i")
        if self.quality is None:
            self.quality = self._attempt("Quality maps", lambda: biology.quality(adata, key=key))
        elif self.quality.index.equals(adata.obs_names):
            self.quality = self.quality.filter(QUALITY)
        else:
            raise InputError("The table given as quality is of other spots. Compute it again.")
        self.flags: dict[str, str] = {}
        if self.quality is not None:
            self.domain_quality = biology.domain_quality(adata, key=key, quality=self.quality)
            flagged = self.domain_quality.query("flagged")
            self.flags = dict(zip(flagged["domain"], flagged["reason"], strict=True))
        self.best: dict[str, pd.DataFrame] = {}
        if self.markers is not None:
            self.best["markers"] = biology.top_markers(self.markers, ROWS_PER_DOMAIN["markers"])
        if self.terms is not None:
            self.best["terms"] = self.terms[self.terms["padj"] < SIGNIFICANT]
        if self.composition is not None:
            present = self.composition[self.composition["share"] >= 0.005]
            self.best["composition"] = present.sort_values("share", ascending=False)

    def rows(self, table: str, domain: str) -> list[dict[str, Any]]:
        """A domain's best markers, terms or cell types."""
        if (best := self.best.get(table)) is None:
            return []
        return best[best["domain"] == domain].head(ROWS_PER_DOMAIN[table]).to_dict("records")

    def neighbours(self, domain: str) -> list[str]:
        return [self.names[code] for code in self.touching[self.names.index(domain)]]

    def changes(self) -> dict[tuple[str, str], dict[str, dict[str, Any]]]:
        """For each pair of conditions and each domain: its shares, and the genes that differ."""
        changes: dict[tuple[str, str], dict[str, dict[str, Any]]] = {}
        skipped = {} if self.comparison is None else self.comparison.attrs.get("skipped", {})
        for table in (self.share_comparison, self.comparison):
            if table is None:
                continue
            groups = table.groupby(["condition", "reference", "domain"], observed=True)
            for (condition, reference, domain), rows in groups:
                blank = {name: {"skipped": skipped.get(name)} for name in self.names}
                change = changes.setdefault((condition, reference), blank)[domain]
                if table is self.share_comparison:
                    change["share"] = rows.iloc[0].to_dict()
                    continue
                hits = rows[rows["padj"] < SIGNIFICANT].sort_values("padj")
                folds = hits["log2_fold_change"]
                change.update(higher=hits[folds > 0], lower=hits[folds < 0])
        return changes

    def genes(self) -> list[str]:
        """The genes that the page names, those that most deserve a map first."""
        tables = [table for table in (self.best.get("markers"),) if table is not None]
        if self.spatial_genes is not None:
            tables.append(self.spatial_genes.assign(domain=self.spatial_genes.index % 4))
        for domains in self.changes().values():
            for change in domains.values():
                tables += [change[way].head(6) for way in ("higher", "lower") if way in change]
        ranks = [
            pair
            for table in tables
            for pair in zip(
                table.groupby("domain", observed=True).cumcount(), table["gene"], strict=True
            )
        ]
        measured = self.stored.adata.var_names
        return list(dict.fromkeys(gene for _, gene in sorted(ranks) if gene in measured))

    def _attempt(self, part: str, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame | None:
        try:
            return compute()
        except InputError as error:
            self.notes.append(f"{part} are left out. {error}")
            return None

    def _check(self, name: str) -> None:
        if (table := getattr(self, name)) is None:
            return
        if missing := COLUMNS[name] - set(table):
            raise InputError(f"The table given as {name} lacks the columns {sorted(missing)}.")
        if "domain" in table and (stale := set(table["domain"].unique()) - set(self.names)):
            raise InputError(
                f"The table given as {name} has the domains {sorted(stale)}, but "
                f"obs[{self.stored.key!r}] has {self.names}. Compute the table again."
            )
