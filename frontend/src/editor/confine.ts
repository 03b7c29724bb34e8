import type { Drawing } from "./drawing";
import type { Mask } from "./masks/mask";
import type { Shape } from "./shapes";

/**
 * `mask` as the shape's new mask, less any new pixels that lie off its host: the papilla, say, that a plaque covers most.
 * Pixels that the shape already has stay, since imported papillae may have holes where their plaques are.
 */
export function confined(drawing: Drawing, shape: Shape, mask: Mask): Mask {
  const { inside } = drawing.labelOf(shape);
  const hosts = drawing.shapes.filter(({ label }) => label === inside);
  if (!hosts.length) return mask;
  const anchor = shape.mask.isEmpty ? mask : shape.mask;
  const covered = (host: Shape) => host.mask.within(anchor).area || host.mask.within(mask).area / (mask.area + 1);
  const host = hosts.reduce((best, next) => (covered(next) > covered(best) ? next : best));
  return mask.within(host.mask.union(shape.mask));
}
