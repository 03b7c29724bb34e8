import type { Drawing } from "./drawing";
import type { Mask } from "./masks/mask";
import type { Shape } from "./shapes";

/**
 * `mask` as the shape's new mask, less any new pixels that lie off its host: the papilla, say, that a plaque covers most.
 * Pixels that the shape already has stay, since imported papillae may have holes where their plaques are.
 */
export function confined(drawing: Drawing, shape: Shape, mask: Mask): Mask {
  const { within } = drawing.labelOf(shape);
  const hosts = drawing.shapes.filter(({ label }) => label === within);
  if (!hosts.length) return mask;
  const lead = (one: Shape, other: Shape, on: Mask) => one.mask.within(on).area - other.mask.within(on).area;
  const host = hosts.reduce((best, next) =>
    (lead(next, best, shape.mask) || lead(next, best, mask)) > 0 ? next : best,
  );
  return mask.within(host.mask.union(shape.mask));
}
