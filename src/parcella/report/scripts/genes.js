// Finding genes by name or id, and their expression from the counts of gene_maps.py.
import { unpack } from "parcella/packed";

const OUTLIERS = 0.01;
const RANGE_SAMPLE = 100000;

export class Genes {
  constructor(catalogue, source) {
    Object.assign(this, { catalogue, source, columns: new Map() });
    catalogue.names.forEach((name, column) => {
      for (const known of new Set([name, catalogue.ids[column]])) {
        if (known) this.columns.set(known, [...(this.columns.get(known) ?? []), column]);
      }
    });
  }

  isMapped(name) {
    return this.columns.get(name).every((column) => this.source.hasGene(column));
  }

  // The very name first, then those that begin so, then those that contain it.
  matching(query) {
    const wanted = query.trim().toLowerCase();
    return [...this.columns.keys()]
      .map((name) => ({ name, at: name.toLowerCase().indexOf(wanted) }))
      .filter(({ at }) => at >= 0)
      .sort((a, b) => (a.at > 0) - (b.at > 0) || a.name.length - b.name.length)
      .map(({ name }) => name);
  }

  // Log-normalised, and NaN where it was not measured. Columns that share a name are summed.
  async values(name) {
    this.factors ??= await unpack(await this.source.factors());
    this.panels ??= await unpack(this.catalogue.panels);
    const { factors, panels } = this;
    const values = new Float32Array(factors.length);
    let lacking;
    for (const column of this.columns.get(name)) {
      const bundle = await this.source.gene(column);
      await addCounts(values, bundle, bundle.genes.indexOf(column));
      lacking = (bundle.lacking[column] ?? []).filter((panel) => lacking?.includes(panel) ?? true);
    }
    for (let i = 0; i < values.length; i++) {
      if (values[i]) values[i] = Math.log1p(values[i] * factors[i]);
      else if (lacking.length && lacking.includes(panels[i])) values[i] = Number.NaN;
    }
    return values;
  }

  // The colours span what they do in the figures: see `colour_range` in pl/measures.py.
  described(name, values) {
    const stride = Math.ceil(values.length / RANGE_SAMPLE);
    const sample = Float32Array.from(
      { length: values.length / stride },
      (_, i) => values[i * stride],
    );
    const known = sample.filter(Number.isFinite).sort();
    const low = known[Math.floor(OUTLIERS * known.length)] ?? 0;
    const above = known.filter((value) => value > low);
    const high = above[Math.floor((1 - OUTLIERS) * above.length)] ?? low + 1;
    const { unit, gaps } = this.catalogue;
    return { name, unit, gaps, low, high, digits: 2 };
  }
}

async function addCounts(values, bundle, place) {
  const arrays = [bundle.starts, bundle.steps, bundle.counts];
  const [starts, steps, counts] = await Promise.all(arrays.map(unpack));
  for (let i = starts[place], spot = 0; i < starts[place + 1]; i++) {
    spot += steps[i];
    values[spot] += counts[i];
  }
}
