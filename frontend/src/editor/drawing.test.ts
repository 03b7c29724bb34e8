import fc from "fast-check";
import { expect, test } from "vitest";
import { confined } from "./confine";
import { Drawing } from "./drawing";
import type { Box } from "./geometry";
import { rectangle } from "./masks/figures";
import { type Label, writeShape } from "./shapes";

fc.configureGlobal({ seed: 1 });

const size = { width: 40, height: 30 };
const [stone, papilla, plaque] = [
  { id: 1, index: 1, order: 3, name: "stone", colour: "", within: null, is_stone: true },
  { id: 2, index: 2, order: 1, name: "papilla", colour: "", within: null, is_stone: false },
  { id: 3, index: 3, order: 2, name: "plaque", colour: "", within: 2, is_stone: false },
] satisfies Label[];
const blankDrawing = () => new Drawing(size, [stone, papilla, plaque], [], () => {});

function paint(drawing: Drawing, label: Label | undefined, box: Box) {
  if (label) drawing.choose(label);
  const shape = drawing.begin("hand");
  drawing.put({ ...shape, mask: shape.mask.union(rectangle(size, box)) });
}

test("undo walks back through every state, and redo forward again", () => {
  const actions: ((drawing: Drawing, n: number) => void)[] = [
    (drawing, n) => paint(drawing, undefined, [n, n, n + 5, n + 5]),
    (drawing, n) => paint(drawing, papilla, [n, 0, n + 5, 5]),
    (drawing) => drawing.shapes[0] && drawing.remove(drawing.shapes[0]),
    (drawing) => drawing.shapes[0] && drawing.relabel(drawing.shapes[0], plaque),
    (drawing) => drawing.replaceAll(drawing.renumbered(drawing.shapes.slice(1))),
  ];
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom(...actions), fc.nat(20))), (steps) => {
      const states: unknown[] = [[]];
      let recording = true;
      const drawing = new Drawing(size, [stone, papilla, plaque], [], () => recording && states.push(state()));
      const state = () => drawing.shapes.map(writeShape);
      for (const [act, n] of steps) act(drawing, n);
      recording = false;
      for (const expected of states.toReversed()) {
        expect(state()).toEqual(expected);
        drawing.undo();
      }
      for (const expected of states) {
        expect(state()).toEqual(expected);
        drawing.redo();
      }
    }),
  );
});

test("choosing a label starts the next shape and leaves the last as it was", () => {
  const drawing = blankDrawing();
  paint(drawing, stone, [0, 0, 5, 5]);
  paint(drawing, papilla, [2, 2, 9, 9]);
  expect(drawing.shapes.map(({ label, mask }) => [label, mask.area])).toEqual([
    [1, 25],
    [2, 49],
  ]);
});

test("a plaque stays on the papilla that it began on, and keeps what it had", () => {
  const drawing = blankDrawing();
  paint(drawing, papilla, [0, 0, 10, 10]);
  paint(drawing, papilla, [12, 0, 40, 30]);
  paint(drawing, plaque, [8, 8, 11, 10]);
  const grown = confined(drawing, drawing.current!, rectangle(size, [6, 8, 40, 30]));
  expect(grown.edges).toEqual(rectangle(size, [6, 8, 11, 10]).edges);
});

test("a plaque may fill a hole in its papilla", () => {
  const drawing = blankDrawing();
  paint(drawing, papilla, [0, 0, 20, 30]);
  const hole = rectangle(size, [5, 5, 10, 10]);
  drawing.put({ ...drawing.current!, mask: drawing.current!.mask.without(hole) });
  drawing.choose(plaque);
  const wanted = hole.union(rectangle(size, [25, 5, 30, 10]));
  expect(confined(drawing, drawing.begin("click"), wanted).edges).toEqual(hole.edges);
});
