/** The two coordinate spaces. Only `Viewport` converts between them. */

interface Point<Space> {
  readonly x: number;
  readonly y: number;
  readonly space?: Space;
}

/** In pixels of the upright frame. Pixel (0, 0) covers the square from (0, 0) to (1, 1). */
export type FramePoint = Point<"frame">;
/** In CSS pixels from the top left of the stage. */
export type StagePoint = Point<"stage">;

export interface Size {
  readonly width: number;
  readonly height: number;
}

/** Left, top, right and bottom in frame pixels; right and bottom are exclusive. */
export type Box = readonly [number, number, number, number];

export const framePoint = (x: number, y: number): FramePoint => ({ x, y });
export const stagePoint = (x: number, y: number): StagePoint => ({ x, y });

export const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);

export function distance<Space>(from: Point<Space>, to: Point<NoInfer<Space>>): number {
  return Math.hypot(to.x - from.x, to.y - from.y);
}

export const wholeFrame = (size: Size): Box => [0, 0, size.width, size.height];
export const isEmpty = (box: Box): boolean => box[2] <= box[0] || box[3] <= box[1];

export function holds(box: Box, { x, y }: FramePoint): boolean {
  return x >= box[0] && y >= box[1] && x < box[2] && y < box[3];
}

/** The whole pixels that cover all the points. */
export function boxAround(points: readonly FramePoint[]): Box {
  return points
    .map(({ x, y }): Box => [Math.floor(x), Math.floor(y), Math.floor(x) + 1, Math.floor(y) + 1])
    .reduce(join);
}

export function join(a: Box, b: Box): Box {
  if (isEmpty(a) || isEmpty(b)) return isEmpty(a) ? b : a;
  return [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])];
}

export function shared(a: Box, b: Box): Box {
  return [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];
}

export const grow = (box: Box, by: number): Box => [box[0] - by, box[1] - by, box[2] + by, box[3] + by];
