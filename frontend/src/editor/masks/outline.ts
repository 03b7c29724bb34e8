import { type FramePoint, framePoint } from "../geometry";
import type { Mask } from "./mask";

/**
 * The closed loops that run along the pixel borders of a mask: clockwise round islands, the other way round holes.
 * Filled by winding, they give exactly the mask.
 */
export function outline(mask: Mask): FramePoint[][] {
  const stride = mask.size.height + 1;
  const borders = new Map<number, number[]>();
  const link = (from: number, to: number) => borders.get(from)?.push(to) ?? borders.set(from, [to]);

  // Each span's left side runs up and its right side down; where neighbouring spans touch, the two cancel.
  const turns = new Map<number, number>();
  const turn = (corner: number, by: number) => turns.set(corner, (turns.get(corner) ?? 0) + by);
  mask.eachSpan((x, top, bottom) => {
    const [left, right] = [x * stride, (x + 1) * stride];
    link(left + top, right + top);
    link(right + bottom, left + bottom);
    turn(left + top, -1);
    turn(left + bottom, 1);
    turn(right + top, 1);
    turn(right + bottom, -1);
  });
  let direction = 0;
  let above = 0;
  for (const corner of Int32Array.from(turns.keys()).sort()) {
    if (direction > 0) link(above, corner);
    if (direction < 0) link(corner, above);
    direction += turns.get(corner)!;
    above = corner;
  }

  const loops: FramePoint[][] = [];
  for (const [start, onward] of borders) {
    if (!onward.length) continue;
    const loop: FramePoint[] = [];
    for (let at = start, next; (next = borders.get(at)!.pop()) !== undefined; at = next) {
      loop.push(framePoint(Math.floor(at / stride), at % stride));
    }
    loops.push(loop.filter((_, index) => isCorner(loop, index)));
  }
  return loops;
}

function isCorner(loop: readonly FramePoint[], index: number): boolean {
  const before = loop.at(index - 1)!;
  const after = loop[(index + 1) % loop.length]!;
  return before.x !== after.x && before.y !== after.y;
}
