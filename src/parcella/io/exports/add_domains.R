# Adds Parcella's domains to a Seurat object or a SpatialExperiment, and returns the object.
#
#   object <- add_domains(object, "domains_for_r.csv")
#
# It gains the columns `domain` and `domain_confidence`, and one for each other level,
# such as `domain_5`. The colours go to `Misc(object, "domain_colours")` in Seurat, and to
# `metadata(object)$domain_colours` in Bioconductor.
#
# Spots are matched by their ids. Where that is not enough, because sections share barcodes or
# merging changed them, `sections` gives each spot's section under the name that Parcella used:
# one name for all, or one for each spot. By default that is `sample_id` or `orig.ident`.
add_domains <- function(object, file = "domains_for_r.csv", sections = NULL) {
  table <- utils::read.csv(
    file, colClasses = "character", na.strings = "", check.names = FALSE, encoding = "UTF-8"
  )
  # The file guards spreadsheets against text that looks like a formula.
  table[] <- lapply(table, function(text) sub("^'(\\s*[-=+@])", "\\1", text))
  is_seurat <- inherits(object, "Seurat")
  ids <- colnames(object)
  if (is.null(ids)) ids <- as.character(seq_len(ncol(object)) - 1)

  rows <- match(ids, table$spot)
  if (!is.null(sections) || anyDuplicated(table$spot) || anyDuplicated(ids) || all(is.na(rows))) {
    if (is.null(sections)) sections <- if (is_seurat) object$orig.ident else object$sample_id
    barcode <- "^(.*[^[:alpha:]])?([ACGT]{16}|[a-p]{8})([-._].*)?$"
    known <- paste(table$section, sub(barcode, "\\2", table$spot))
    rows <- if (anyDuplicated(known)) {
      match(paste(sections, ids), paste(table$section, table$spot))
    } else {
      match(paste(sections, sub(barcode, "\\2", ids)), known)
    }
  }
  if (all(is.na(rows))) {
    stop(
      "No spot of the object is in ", file, ". Give `sections`, with the names ",
      toString(utils::head(unique(table$section))), "."
    )
  }
  if (anyNA(rows)) warning(sum(is.na(rows)), " of ", length(rows), " spots are not in ", file, ".")

  key <- names(table)[5]
  first <- match(sort(unique(as.integer(table$order))), as.integer(table$order))
  colours <- stats::setNames(table$colour[first], table[[5]][first])
  added <- lapply(table[-(1:6)], function(labels) {
    # Plain numbers go by their value, and names such as 2.1 follow the main domains.
    plain <- all(grepl("^[0-9]+$", stats::na.omit(labels)))
    places <- as.integer(if (plain) labels else table$order)
    factor(labels[rows], unique(stats::na.omit(labels[order(places, labels)])))
  })
  added <- c(list(factor(table[[5]][rows], names(colours)), as.numeric(table[[6]][rows])), added)
  names(added) <- names(table)[-(1:4)]
  for (name in names(added)) object[[name]] <- added[[name]]
  if (is_seurat) {
    object@misc[[paste0(key, "_colours")]] <- colours
  } else {
    S4Vectors::metadata(object)[[paste0(key, "_colours")]] <- colours
  }
  object
}
