import fc from "fast-check";
import { expect, test } from "vitest";
import { Mask } from "../masks/mask";
import { type Levels, shade, windowFor } from "./levels";
import { measure } from "./sizes";

const SIZE = { width: 200, height: 200 };

function maskOf(holds: (x: number, y: number) => boolean): Mask {
  const inside = (pixel: number) => pixel >= 0 && holds(Math.floor(pixel / SIZE.height), pixel % SIZE.height);
  const pixels = Array.from({ length: SIZE.width * SIZE.height }, (_, pixel) => pixel);
  return new Mask(
    SIZE,
    pixels.filter((pixel) => inside(pixel) !== inside(pixel - 1)),
  );
}

test("an oval measures its own axes at any angle and spacing", () => {
  const between = (min: number, max: number) => fc.double({ min, max, noNaN: true });
  const oval = [between(5, 9), between(1.5, 3), between(0, Math.PI), between(0.1, 0.2), between(0.1, 0.2)] as const;
  fc.assert(
    fc.property(...oval, (long, short, turn, across, down) => {
      const mask = maskOf((column, row) => {
        const [x, y, cosine, sine] = [(column - 100) * across, (row - 100) * down, Math.cos(turn), Math.sin(turn)];
        return Math.hypot((x * cosine + y * sine) / long, (y * cosine - x * sine) / short) < 1;
      });
      const { length, breadth, area } = measure(mask, [across, down]);
      expect(Math.abs(length - 2 * long)).toBeLessThan(0.25);
      expect(Math.abs(breadth - 2 * short)).toBeLessThan(0.3);
      expect(area / (Math.PI * long * short)).toBeCloseTo(1, 1);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test("a fitted window tells apart levels that the film's own shows as one", () => {
  const values = new Uint16Array([3000, 3001, 3002, 3003, 9, 9, 9, 9]);
  const levels: Levels = { width: 4, height: 2, values, black: 100, white: 2100, lowest: 9, highest: 3003 };
  const pixels = new Uint8ClampedArray(32);
  shade(levels, { level: 0.5, width: 1 }, pixels);
  expect([...pixels.filter((_, index) => index % 4 === 0)]).toEqual([255, 255, 255, 255, 0, 0, 0, 0]);
  shade(levels, windowFor(levels, [0, 0, 4, 1]), pixels);
  expect([...pixels.slice(0, 16)]).toEqual([0, 85, 170, 255].flatMap((grey) => [grey, grey, grey, 255]));
});
