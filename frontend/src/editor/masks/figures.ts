/** Figures as masks. A pixel belongs to a figure when its centre does. */
import { type Box, boxAround, clamp, distance, type FramePoint, framePoint, grow, type Size } from "../geometry";
import { Mask, pushEdge } from "./mask";

export function rectangle(size: Size, box: Box): Mask {
  return fill(size, box, () => [box[1], box[3]]);
}

/** Everything that the outline winds round, so a loop that crosses itself leaves no gap. */
export function polygon(size: Size, corners: readonly FramePoint[]): Mask {
  return fill(size, boxAround(corners), (x) => {
    const crossings: { y: number; turn: number }[] = [];
    corners.forEach((to, index) => {
      const from = corners.at(index - 1)!;
      if (from.x <= x === to.x <= x) return;
      crossings.push({
        y: from.y + ((x - from.x) / (to.x - from.x)) * (to.y - from.y),
        turn: Math.sign(to.x - from.x),
      });
    });
    const limits: number[] = [];
    let winding = 0;
    for (const { y, turn } of crossings.sort((a, b) => a.y - b.y)) {
      if (winding === 0 || winding + turn === 0) limits.push(y);
      winding += turn;
    }
    return limits;
  });
}

/** What a round brush covers on a straight move. */
export function stroke(size: Size, from: FramePoint, to: FramePoint, radius: number): Mask {
  const ends = disc(size, from, radius).union(disc(size, to, radius));
  const length = distance(from, to);
  if (length === 0) return ends;
  const across = ((to.y - from.y) / length) * radius;
  const down = ((from.x - to.x) / length) * radius;
  const beside = (point: FramePoint, side: number) => framePoint(point.x + side * across, point.y + side * down);
  return ends.union(polygon(size, [beside(from, 1), beside(to, 1), beside(to, -1), beside(from, -1)]));
}

function disc(size: Size, centre: FramePoint, radius: number): Mask {
  return fill(size, grow(boxAround([centre]), Math.ceil(radius)), (x) => {
    const half = Math.sqrt(Math.max(radius ** 2 - (x - centre.x) ** 2, 0));
    return [centre.y - half, centre.y + half];
  });
}

/** `crossings` gives, from the top, where a vertical line enters and leaves the figure. */
function fill(size: Size, box: Box, crossings: (x: number) => number[]): Mask {
  const edges: number[] = [];
  for (let x = Math.max(box[0], 0); x < Math.min(box[2], size.width); x++) {
    for (const y of crossings(x + 0.5)) pushEdge(edges, x * size.height + clamp(Math.round(y), 0, size.height));
  }
  return new Mask(size, edges);
}
