import type { Drawing } from "./drawing";
import { Mask, pushEdge } from "./masks/mask";
import type { Shape } from "./shapes";

/**
 * `mask` as the shape's new mask, less any new pixels that lie off its host: the papilla, say, that a plaque covers most.
 * Pixels that the shape already has stay.
 */
export function confined(drawing: Drawing, shape: Shape, mask: Mask): Mask {
  const { within } = drawing.labelOf(shape);
  const hosts = drawing.shapes.filter(({ label }) => label === within).map((host) => spanned(host.mask));
  if (!hosts.length) return mask;
  const lead = (one: Mask, other: Mask, on: Mask) => one.within(on).area - other.within(on).area;
  const host = hosts.reduce((best, next) =>
    (lead(next, best, shape.mask) || lead(next, best, mask)) > 0 ? next : best,
  );
  return mask.within(host.union(shape.mask));
}

/** Each column from its top pixel to its bottom one. SAM and imports leave holes in a papilla just where its lesions are. */
function spanned(mask: Mask): Mask {
  const columns = new Map<number, [top: number, bottom: number]>();
  mask.eachSpan((x, top, bottom) => columns.set(x, [columns.get(x)?.[0] ?? top, bottom]));
  const edges: number[] = [];
  for (const [x, ends] of columns) for (const y of ends) pushEdge(edges, x * mask.size.height + y);
  return new Mask(mask.size, edges);
}
