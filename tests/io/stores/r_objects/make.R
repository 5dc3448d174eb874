# Writes the objects in this folder, with R's own classes: `Rscript make.R`.
# With SeuratObject 4 and SingleCellExperiment, as Debian 12 has them, it writes seurat4.rds and
# experiment.rda. With Seurat 5 it writes the others. The tests know these formulas.
suppressPackageStartupMessages({
  library(SeuratObject)
  library(Matrix)
})
n <- 24
genes <- paste0("Gene", 1:6)
spots <- paste0("spot", 1:n)
counts <- outer(1:6, 1:n, function(gene, spot) (gene * spot) %% 5)
counts <- as(Matrix(counts, sparse = TRUE, dimnames = list(genes, spots)), "CsparseMatrix")
x <- 100 + 30 * ((1:n - 1) %% 6)
y <- 50 + 20 * ((1:n - 1) %/% 6)
cells <- data.frame(
  kind = factor(rep(c("b", "ä", NA), 8), c("b", "ä")), note = rep(c("x", NA), 12),
  kept = rep(c(TRUE, FALSE), 12), number = c(NA, 2:n), row.names = spots
)
object <- function(assay) CreateSeuratObject(counts, assay = assay, meta.data = cells)
centroids <- function(rows, key, ids = spots[rows]) {
  places <- CreateCentroids(data.frame(x = x[rows], y = y[rows], cell = ids))
  CreateFOV(list(centroids = places), type = "centroids", assay = "Xenium", key = key)
}
picture <- array(0, c(12, 30, 3))
picture[, , 1] <- rep(1:30, each = 12) / 255  # red grows with x, and green with y
picture[, , 2] <- 1:12 / 255

if (packageVersion("SeuratObject") < "5") {
  imaging <- object("Xenium")
  imaging[["fov"]] <- centroids(n:1, "fov_")
  saveRDS(imaging, "seurat4.rds")

  # The classes as the package SpatialExperiment defines them.
  suppressPackageStartupMessages(library(SingleCellExperiment))
  setClass("SpatialExperiment", contains = "SingleCellExperiment")
  setClass("LoadedSpatialImage", slots = c(image = "ANY"))
  setClass("StoredSpatialImage", slots = c(path = "character"))
  twice <- cbind(counts, counts)
  rownames(twice) <- sprintf("ENSG%011d", 1:6)
  experiment <- new("SpatialExperiment", SingleCellExperiment(
    list(
      logcounts = log2(as.matrix(twice) + 1), counts = twice, triplets = as(twice, "TsparseMatrix"),
      by_row = as(twice, "RsparseMatrix"), delayed = DelayedArray::DelayedArray(twice),
      lazy = DelayedArray::DelayedArray(twice) + 1
    ),
    colData = DataFrame(rbind(cells, cells), sample_id = rep(c("one", "two"), each = n),
                        row.names = colnames(twice)),
    rowData = DataFrame(symbol = genes), reducedDims = list(PCA = matrix(1:96, 48))
  ))
  places <- cbind(pxl_col_in_fullres = x, pxl_row_in_fullres = y)
  int_colData(experiment)$spatialCoords <- rbind(places, places)
  int_metadata(experiment)$imgData <- DataFrame(
    sample_id = c("one", "two"), image_id = "lowres", scaleFactor = 0.1,
    data = I(list(
      new("LoadedSpatialImage", image = as.raster(picture)),
      new("StoredSpatialImage", path = "elsewhere.png")
    ))
  )
  save(experiment, file = "experiment.rda", compress = "bzip2")
  quit()
}

suppressPackageStartupMessages(library(Seurat))
factors <- scalefactors(spot = 15, fiducial = 20, hires = 0.3, lowres = 0.1)

old <- CreateSeuratObject(CreateAssayObject(counts), assay = "Spatial", meta.data = cells)
old <- NormalizeData(old, verbose = FALSE)
table <- data.frame(tissue = 1, row = y, col = x, imagerow = y, imagecol = x, row.names = spots)
old[["slice1"]] <- new(
  "VisiumV1", image = picture, scale.factors = factors, coordinates = table[n:1, ],
  spot.radius = 0.05, assay = "Spatial", key = "slice1_"
)
saveRDS(old, "visium_v1.rds")

# Read10X_Image decides which way x and y point, so these come from Space Ranger's files.
folder <- tempfile()
dir.create(folder)
png::writePNG(picture, file.path(folder, "tissue_lowres_image.png"))
writeLines(
  '{"spot_diameter_fullres": 15, "fiducial_diameter_fullres": 20, "tissue_hires_scalef": 0.3,
    "tissue_lowres_scalef": 0.1}', file.path(folder, "scalefactors_json.json")
)
positions <- data.frame(
  barcode = spots, in_tissue = 1, array_row = y, array_col = x,
  pxl_row_in_fullres = y, pxl_col_in_fullres = x
)
write.csv(positions, file.path(folder, "tissue_positions.csv"), row.names = FALSE)
visium <- function(slice, kept = genes) {
  section <- subset(object("Spatial"), features = kept)
  section[[slice]] <- Read10X_Image(folder, assay = "Spatial", slice = slice)
  section
}
merged <- merge(visium("front"), visium("back", genes[-1]), add.cell.ids = c("a", "b"))
saveRDS(NormalizeData(merged, verbose = FALSE), "visium_merged.rds")

# As Seurat 5.1 to 5.3 stored it: rows as x, and no note of the orientation.
turned <- visium("slice1")
image <- turned@images$slice1
image@boundaries$centroids@coords[] <- image@boundaries$centroids@coords[, 2:1]
attr(image, "coords_x_orientation") <- NULL
turned@images$slice1 <- image
saveRDS(list(turned = turned, upright = visium("slice1")), "visium_list.rds")

imaging <- object("Xenium")
imaging[["ControlProbe"]] <- CreateAssayObject(counts[1:2, ])
imaging[["fov"]] <- centroids(1:n, "fov_")
imaging[["zoom"]] <- centroids(1:6, "zoom_")
DefaultAssay(imaging) <- "ControlProbe"
saveRDS(imaging, "xenium.rds", compress = "xz")

outlined <- object("Vizgen")
corners <- data.frame(
  x = rep(x, each = 4) + c(-2, 2, 2, -2), y = rep(y, each = 4) + c(-2, -2, 2, 2),
  cell = rep(spots, each = 4)
)
outlined[["fov"]] <- CreateFOV(
  list(segmentation = CreateSegmentation(corners)), type = "segmentation", assay = "Vizgen"
)
saveRDS(outlined, "outlines.rds")

beads <- object("Spatial")
beads[["image"]] <- new(
  "SlideSeq", assay = "Spatial", key = "image_",
  coordinates = data.frame(x = x, y = y, row.names = spots)[-1, ]
)
unplaced <- object("RNA")
unplaced$x_centroid <- x
unplaced$y_centroid <- y
save(beads, unplaced, genes, file = "several.rda")
