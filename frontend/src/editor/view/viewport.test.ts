import fc from "fast-check";
import { expect, test } from "vitest";
import { framePoint, isEmpty, stagePoint } from "../geometry";
import { Viewport } from "./viewport";

fc.configureGlobal({ seed: 1 });

const side = fc.integer({ min: 100, max: 4000 });
const size = fc.record({ width: side, height: side });
const share = fc.double({ min: 0.1, max: 0.9, noNaN: true });

test("a portrait frame is fitted by its height and centred", () => {
  const view = Viewport.fitting({ width: 1000, height: 504 }, { width: 540, height: 960 });
  expect(view.toStage(framePoint(0, 0))).toEqual({ x: 365, y: 12 });
  expect(view.toFrame(stagePoint(635, 492))).toEqual({ x: 540, y: 960 });
});

test("zooming in keeps the frame pixel under the pointer", () => {
  fc.assert(
    fc.property(
      size,
      size,
      share,
      share,
      fc.double({ min: 1, max: 100, noNaN: true }),
      (stage, frame, across, down, factor) => {
        const view = Viewport.fitting(stage, frame);
        const pixel = framePoint(frame.width * across, frame.height * down);
        const after = view.zoomed(factor, view.toStage(pixel)).toFrame(view.toStage(pixel));
        expect(after.x).toBeCloseTo(pixel.x);
        expect(after.y).toBeCloseTo(pixel.y);
      },
    ),
  );
});

test("no pan loses the frame", () => {
  fc.assert(
    fc.property(size, size, fc.integer(), fc.integer(), (stage, frame, x, y) => {
      expect(isEmpty(Viewport.fitting(stage, frame).panned(stagePoint(0, 0), stagePoint(x, y)).visible)).toBe(false);
    }),
  );
});
