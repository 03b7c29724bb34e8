import type { FramePoint } from "../geometry";
import { stroke } from "../masks/figures";
import { Mask } from "../masks/mask";
import type { Shape } from "../shapes";
import type { Desk, Mark, Tool } from "./tool";

/** A brush never misses the pixel that it is over. */
const SMALLEST_RADIUS = 0.71;

export class Brush implements Tool {
  unfinished?: Shape;
  #at?: FramePoint;
  #stroke?: { shape?: Shape; swept: Mask; erases: boolean };

  constructor(
    private readonly desk: Desk,
    private readonly isEraser: boolean,
  ) {}

  get marks(): Mark[] {
    return this.#at ? [{ kind: "ring", at: this.#at, radius: this.#radius }] : [];
  }

  press(at: FramePoint, takesAway: boolean): void {
    const { drawing } = this.desk;
    const erases = this.isEraser || takesAway;
    this.#stroke = { shape: erases ? drawing.current : drawing.begin("hand"), swept: new Mask(drawing.size), erases };
    this.#at = at;
    this.drag([at]);
  }

  drag(path: readonly FramePoint[]): void {
    const { drawing } = this.desk;
    const [going, start] = [this.#stroke, this.#at];
    this.#at = path.at(-1);
    if (!going) return;
    const pieces = path.map((to, index) => stroke(drawing.size, path[index - 1] ?? start ?? to, to, this.#radius));
    going.swept = going.swept.union(pieces.reduce((sum, piece) => sum.union(piece)));
    if (!going.shape) {
      going.shape = drawing.top((mask) => !mask.within(going.swept).isEmpty);
      drawing.select(going.shape);
    }
    this.unfinished = going.shape && this.desk.reshaped(going.shape, this.#applied(going.shape));
  }

  release(): void {
    this.finish();
  }

  hover(at: FramePoint | undefined): void {
    this.#at = at;
  }

  finish(): boolean {
    // A click's answer may have changed the shape since the press.
    const shape = this.#stroke?.shape && (this.desk.drawing.find(this.#stroke.shape.number) ?? this.#stroke.shape);
    if (shape) this.desk.reshape(shape, this.#applied(shape));
    return this.cancel();
  }

  cancel(): boolean {
    const wasGoing = this.#stroke !== undefined;
    this.#stroke = this.unfinished = undefined;
    return wasGoing;
  }

  #applied({ mask }: Shape): Mask {
    const { swept, erases } = this.#stroke!;
    return erases ? mask.without(swept) : mask.union(swept);
  }

  /** The brush keeps its size on screen, so zooming in makes it finer. */
  get #radius(): number {
    return Math.max(this.desk.settings.brush / 2 / this.desk.view.scale, SMALLEST_RADIUS);
  }
}
