"""How a comparison was made, in sentences for a paper's methods."""

from parcella.biology.conditions.study_design import StudyDesign

ACROSS_DOMAINS = (
    "P-values were adjusted within each domain by the method of Benjamini and Hochberg. Each "
    "domain was also tested for any change at all (Simes' test on the Wald statistics, read as "
    "Student's t), those tests were adjusted across domains in the same way, and a gene's "
    "adjusted p-value is the larger of the two."
)


def of_genes(design: StudyDesign) -> str:
    condition, replicate = design.columns.values()
    return (
        f"Counts were summed for each “{replicate}” and domain, and each “{condition}” was tested "
        f"against {design.reference} with PyDESeq2's Wald test{_model(design)} {ACROSS_DOMAINS}"
    )


def of_shares(design: StudyDesign) -> str:
    condition, replicate = design.columns.values()
    is_welch = not (design.covariates or all(map(design.n_pairs, design.others)))
    return (
        f"Each domain's share of each “{replicate}” was arcsine-root transformed, and each "
        f"“{condition}” was tested against {design.reference} with "
        f"{'Welch’s' if is_welch else 'a'} t-test{_model(design)} "
        "P-values were adjusted across domains by the method of Benjamini and Hochberg."
    )


def _model(design: StudyDesign) -> str:
    names = " and ".join(covariate.name for covariate in design.covariates)
    sentences = [f", allowing for {names}." if names else "."]
    for other in design.others:
        if pairs := design.n_pairs(other):
            sentences.append(f"For {other}, {pairs} replicates were compared as pairs.")
            if singles := len(design.sides(other)) - 2 * pairs:
                sentences.append(
                    f"With {singles} more under one condition only, a second estimate was made "
                    "between replicates, and the two were combined with inverse-variance weights."
                )
    return " ".join(sentences)
