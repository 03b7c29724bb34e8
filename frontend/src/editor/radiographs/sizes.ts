import type { Mask } from "../masks/mask";

/** Millimetres a pixel, across and down. */
export type Spacing = readonly [number, number];

const DIRECTIONS = 180;

/** In millimetres: the longest diameter, the breadth at right angles to it, and the area. */
export function measure(mask: Mask, [across, down]: Spacing): { length: number; breadth: number; area: number } {
  const columns = new Map<number, [number, number]>();
  mask.eachSpan((x, top, bottom) => columns.set(x, [columns.get(x)?.[0] ?? top, bottom - 1]));
  const extents = Array.from({ length: DIRECTIONS }, (_, step) => {
    const [cosine, sine] = [Math.cos((Math.PI * step) / DIRECTIONS), Math.sin((Math.PI * step) / DIRECTIONS)];
    let [least, most] = [Infinity, -Infinity];
    for (const [x, ends] of columns) {
      for (const y of ends) {
        const along = x * across * cosine + y * down * sine;
        least = Math.min(least, along);
        most = Math.max(most, along);
      }
    }
    // From centre to centre and one pixel more: corners would make every slanted diameter too long.
    return most - least + Math.hypot(across * cosine, down * sine);
  });
  const length = Math.max(...extents);
  const breadth = extents[(extents.indexOf(length) + DIRECTIONS / 2) % DIRECTIONS]!;
  return { length, breadth, area: mask.area * across * down };
}

/** A few words for a list, and the full sizes. */
export function sizeOf(mask: Mask, spacing: Spacing | null): [brief: string, full: string] {
  if (!spacing) return [`${mask.area.toLocaleString()} px`, ""];
  const { length, breadth, area } = measure(mask, spacing);
  const shown = (size: number) => size.toLocaleString(undefined, { maximumFractionDigits: size < 100 ? 1 : 0 });
  return [`${shown(length)} mm`, `${shown(length)} × ${shown(breadth)} mm, ${shown(area)} mm²`];
}
