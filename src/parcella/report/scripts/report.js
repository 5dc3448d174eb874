// The report: the page with the data that its own file holds.
import { openPage, readData } from "parcella/controls";

const data = readData();
const bundles = new Map(
  data.genes?.bundles.flatMap((bundle) => bundle.genes.map((column) => [column, bundle])),
);

await openPage(data, {
  hasGene: (column) => bundles.has(column),
  gene: async (column) => bundles.get(column),
  factors: async () => data.genes.factors,
  layer: async (layer) => layer,
  spotName: async () => "",
});
