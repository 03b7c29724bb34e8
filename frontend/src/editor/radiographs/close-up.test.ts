import { expect, test } from "vitest";
import { Drawing } from "../drawing";
import { type Box, framePoint, wholeFrame } from "../geometry";
import { Mask } from "../masks/mask";
import type { Desk } from "../tools/tool";
import { closer, floods, isAnotherStone } from "./close-up";

const FRAME = { id: 1, width: 1600, height: 2000, radiograph: true };
const [STONE, SPINE] = [1, 2];
const LABELS = [STONE, SPINE].map((id) => ({ id, name: "", index: id, order: id, colour: "", within: null }));
const labels = LABELS.map((label) => ({ ...label, is_stone: label.id === STONE }));
const DESK = { frame: FRAME, drawing: new Drawing(FRAME, labels, [], () => {}) } as unknown as Desk;
const clicks = [{ at: framePoint(500, 700), includes: true }];
const ASKED = { clicks, label: STONE, mask: new Mask(FRAME), region: wholeFrame(FRAME) };

function filled([left, top, right, bottom]: Box): Mask {
  const columns = Array.from({ length: right - left }, (_, step) => (left + step) * FRAME.height);
  return new Mask(
    FRAME,
    columns.flatMap((start) => [start + top, start + bottom]),
  );
}

test("only a stone on a film that is not zoomed in gets a close-up, which grows with the stone", () => {
  expect(closer(DESK, ASKED).region).toEqual([375.5, 575.5, 625.5, 825.5]);
  expect(closer(DESK, { ...ASKED, mask: filled([480, 680, 520, 900]) }).region![3]).toBeGreaterThan(900);
  for (const question of [{ ...ASKED, label: SPINE }, { ...ASKED, region: [400, 600, 700, 800] as Box }]) {
    expect(closer(DESK, question)).toBe(question);
  }
  expect(closer({ ...DESK, frame: { ...FRAME, radiograph: false } }, ASKED)).toBe(ASKED);
});

test("a mask that fills the close-up is no stone, and a far click is another stone", () => {
  const question = closer(DESK, ASKED);
  expect(floods(DESK, question, filled([360, 560, 640, 800]))).toBe(true);
  expect(floods(DESK, question, filled([470, 560, 530, 800]))).toBe(false);
  expect([530, 600].map((x) => isAnotherStone(DESK, clicks, framePoint(x, 700)))).toEqual([false, true]);
});
