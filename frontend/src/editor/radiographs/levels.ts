import type { Box, Size } from "../geometry";

/** In units of the film's own window, which is level 0.5 and width 1. */
export interface Window {
  readonly level: number;
  readonly width: number;
}

/** A film at its full depth, row by row. */
export interface Levels extends Size {
  readonly values: Uint16Array;
  /** The values that the film's own window shows as black and as white. */
  readonly black: number;
  readonly white: number;
  readonly lowest: number;
  readonly highest: number;
}

const VALUES = 2 ** 16;
const OUTLIERS = 0.002;

export const relative = ({ black, white }: Levels, value: number): number => (value - black) / (white - black || 1);

/** Write the film as seen through a window into RGBA `pixels`. */
export function shade(levels: Levels, { level, width }: Window, pixels: Uint8ClampedArray): void {
  const shades = new Uint8ClampedArray(4 * VALUES).fill(255);
  for (let value = levels.lowest; value <= levels.highest; value++) {
    shades.fill(255 * ((relative(levels, value) - level) / width + 0.5), 4 * value, 4 * value + 3);
  }
  const [table, target, { values }] = [new Uint32Array(shades.buffer), new Uint32Array(pixels.buffer), levels];
  for (let index = 0; index < values.length; index++) target[index] = table[values[index]!]!;
}

/** The window that spans what lies in a box, less a few outliers. */
export function windowFor(levels: Levels, [left, top, right, bottom]: Box): Window {
  const counts = new Uint32Array(VALUES);
  for (let y = top; y < bottom; y++) {
    for (let x = left; x < right; x++) counts[levels.values[y * levels.width + x]!]!++;
  }
  const total = (right - left) * (bottom - top);
  const [low, high] = [OUTLIERS, 1 - OUTLIERS].map((share) => {
    let below = 0;
    return counts.findIndex((count) => (below += count) > share * total);
  }) as [number, number];
  const [black, white] = [relative(levels, low), relative(levels, Math.max(high, low + 1))];
  return { level: (black + white) / 2, width: white - black };
}
