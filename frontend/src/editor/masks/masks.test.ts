import fc from "fast-check";
import { expect, test } from "vitest";
import { framePoint, type Size } from "../geometry";
import { polygon, rectangle, stroke } from "./figures";
import { Mask } from "./mask";
import { outline } from "./outline";
import { decode, encode } from "./rle";

fc.configureGlobal({ seed: 1 });

const size: Size = { width: 9, height: 7 };
const centres = Array.from({ length: 63 }, (_, index) => framePoint(Math.floor(index / 7) + 0.5, (index % 7) + 0.5));
const pixels = fc.array(fc.boolean(), { minLength: 63, maxLength: 63 });
const pixelsOf = (mask: Mask) => centres.map((centre) => mask.has(centre));
const maskOf = (bits: boolean[]) =>
  new Mask(
    size,
    [...bits, false].flatMap((bit, index) => (bit !== (bits[index - 1] ?? false) ? [index] : [])),
  );

test("counts are those that pycocotools writes", () => {
  const frame = { width: 1920, height: 1080 };
  const ring = rectangle(frame, [1500, 200, 1504, 900]).without(rectangle(frame, [1501, 300, 1503, 310]));
  expect(encode(ring)).toBe("XW^a1le0l;X]O^DZ?b;f@^DZ?b;^3haf=");
  expect(encode(new Mask(frame))).toBe("PPYo1");
  expect(encode(rectangle(frame, [0, 0, 1920, 1080]))).toBe("0PPYo1");
  expect(decode("XW^a1le0l;X]O^DZ?b;f@^DZ?b;^3haf=", frame).edges).toEqual(ring.edges);
});

test("any mask comes back from its counts", () => {
  const frame = { width: 7680, height: 4320 };
  const edges = fc.uniqueArray(fc.integer({ min: 0, max: 7680 * 4320 }), { maxLength: 60 });
  fc.assert(
    fc.property(edges, (found) => {
      const mask = new Mask(
        frame,
        found.slice(found.length % 2).sort((a, b) => a - b),
      );
      expect(decode(encode(mask), frame).edges).toEqual(mask.edges);
    }),
  );
});

test("runs combine as pixels do", () => {
  fc.assert(
    fc.property(pixels, pixels, (first, second) => {
      const [one, other] = [maskOf(first), maskOf(second)];
      const expected = (keep: (a: boolean, b: boolean) => boolean) =>
        maskOf(first.map((bit, at) => keep(bit, second[at]!))).edges;
      expect(one.union(other).edges).toEqual(expected((a, b) => a || b));
      expect(one.without(other).edges).toEqual(expected((a, b) => a && !b));
      expect(one.within(other).edges).toEqual(expected((a, b) => a && b));
      expect(one.difference(other).edges).toEqual(expected((a, b) => a !== b));
      expect(pixelsOf(one)).toEqual(first);
      expect(one.area).toBe(first.filter(Boolean).length);
    }),
  );
});

test("the outline fills to the mask, holes and islands included", () => {
  fc.assert(
    fc.property(pixels, (bits) => {
      const filled = outline(maskOf(bits)).reduce((sum, loop) => sum.difference(polygon(size, loop)), new Mask(size));
      expect(pixelsOf(filled)).toEqual(bits);
    }),
  );
});

test("a stroke covers the pixels within its radius, even off the frame's edge", () => {
  const point = fc.tuple(fc.integer({ min: -300, max: 1200 }), fc.integer({ min: -300, max: 1000 }));
  fc.assert(
    fc.property(point, point, fc.integer({ min: 71, max: 500 }), (start, end, hundredths) => {
      const [from, to] = [start, end].map(([x, y]) => framePoint(x / 100, y / 100));
      const [radius, dx, dy] = [hundredths / 100, to.x - from.x, to.y - from.y];
      const mask = stroke(size, from, to, radius);
      for (const { x, y } of centres) {
        const along = Math.min(Math.max(((x - from.x) * dx + (y - from.y) * dy) / (dx * dx + dy * dy) || 0, 0), 1);
        const away = Math.hypot(x - from.x - along * dx, y - from.y - along * dy);
        if (Math.abs(away - radius) > 1e-6) expect(mask.has(framePoint(x, y))).toBe(away < radius);
      }
    }),
  );
});

test("an outline drawn twice round leaves no gap", () => {
  const square = [framePoint(1, 2), framePoint(6, 2), framePoint(6, 5), framePoint(1, 5)];
  expect(polygon(size, [...square, ...square]).edges).toEqual(rectangle(size, [1, 2, 6, 5]).edges);
  expect(polygon(size, square).bounds).toEqual([1, 2, 6, 5]);
});
