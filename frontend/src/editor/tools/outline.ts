import { distance, type FramePoint } from "../geometry";
import { polygon } from "../masks/figures";
import { type Desk, type Mark, REACH, type Tool } from "./tool";

/** An outline that fills: corner by corner as a polygon, or freehand in one drag. */
export class Outline implements Tool {
  #corners: FramePoint[] = [];
  #pointer?: FramePoint;
  #takesAway = false;

  constructor(
    private readonly desk: Desk,
    private readonly isFreehand: boolean,
  ) {}

  get marks(): Mark[] {
    if (!this.#corners.length) return [];
    if (this.isFreehand) return [{ kind: "line", through: this.#corners }];
    const through = this.#pointer ? [...this.#corners, this.#pointer] : this.#corners;
    return [{ kind: "line", through }, ...this.#corners.map((at) => ({ kind: "corner", at }) as const)];
  }

  press(at: FramePoint, takesAway: boolean): void {
    const [first, last] = [this.#corners[0], this.#corners.at(-1)];
    if (!first || !last) {
      this.#takesAway = takesAway;
      this.#corners = [at];
    } else if (takesAway && !this.#takesAway) this.stepBack();
    else if (this.#corners.length > 2 && (this.#isNear(first, at, REACH) || this.#isNear(last, at, REACH / 2)))
      this.finish();
    else this.#corners.push(at);
    this.#pointer = at;
  }

  /** Dragging lays corners down along the way, so a polygon may be partly freehand. */
  drag(path: readonly FramePoint[]): void {
    for (const at of path) {
      if (!this.#corners.length || (!this.isFreehand && this.#isNear(this.#pointer ?? at, at, 2 * REACH))) continue;
      this.#corners.push(at);
      this.#pointer = at;
    }
  }

  release(): void {
    if (this.isFreehand) this.finish();
  }

  hover(at: FramePoint | undefined): void {
    this.#pointer = at;
  }

  finish(): boolean {
    const { drawing } = this.desk;
    if (this.#corners.length > 2) {
      const inside = polygon(drawing.size, this.#corners);
      if (this.#takesAway) {
        const shape = drawing.current ?? drawing.top((mask) => !mask.within(inside).isEmpty);
        drawing.select(shape);
        if (shape) this.desk.reshape(shape, shape.mask.without(inside));
      } else {
        const shape = drawing.begin("hand");
        this.desk.reshape(shape, shape.mask.union(inside));
      }
    }
    return this.cancel();
  }

  cancel(): boolean {
    return this.#corners.splice(0).length > 0;
  }

  stepBack(): boolean {
    return this.#corners.pop() !== undefined;
  }

  #isNear(one: FramePoint, other: FramePoint, reach: number): boolean {
    return distance(one, other) * this.desk.view.scale <= reach;
  }
}
