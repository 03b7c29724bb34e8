import {
  type Box,
  boxAround,
  clamp,
  type FramePoint,
  framePoint,
  shared,
  type Size,
  type StagePoint,
  stagePoint,
  wholeFrame,
} from "../geometry";

const MARGIN = 12;
const LARGEST_SCALE = 48;
const SMALLEST_SHARE_OF_FIT = 0.5;

/** Where the frame lies on the stage. Immutable, so a changed view is a different object. */
export class Viewport {
  private constructor(
    readonly stage: Size,
    readonly frame: Size,
    /** CSS pixels for each frame pixel. */
    readonly scale: number,
    readonly origin: StagePoint,
  ) {}

  /** The largest view that shows all of `box`, centred. */
  static fitting(stage: Size, frame: Size, box: Box = wholeFrame(frame)): Viewport {
    const [left, top, right, bottom] = box;
    const room = (side: number) => Math.max(side - 2 * MARGIN, 1);
    const scale = Math.min(room(stage.width) / (right - left), room(stage.height) / (bottom - top), LARGEST_SCALE);
    const origin = stagePoint((stage.width - (left + right) * scale) / 2, (stage.height - (top + bottom) * scale) / 2);
    return new Viewport(stage, frame, scale, origin);
  }

  toFrame({ x, y }: StagePoint): FramePoint {
    return framePoint((x - this.origin.x) / this.scale, (y - this.origin.y) / this.scale);
  }

  toStage({ x, y }: FramePoint): StagePoint {
    return stagePoint(x * this.scale + this.origin.x, y * this.scale + this.origin.y);
  }

  get centre(): StagePoint {
    return stagePoint(this.stage.width / 2, this.stage.height / 2);
  }

  get visible(): Box {
    const corners = [stagePoint(0, 0), stagePoint(this.stage.width, this.stage.height)];
    return shared(boxAround(corners.map((corner) => this.toFrame(corner))), wholeFrame(this.frame));
  }

  /** Zoom so that what is at `anchor` stays there. */
  zoomed(factor: number, anchor: StagePoint): Viewport {
    const smallest = Viewport.fitting(this.stage, this.frame).scale * SMALLEST_SHARE_OF_FIT;
    const scale = clamp(this.scale * factor, smallest, LARGEST_SCALE);
    const { x, y } = this.toFrame(anchor);
    return this.#placed(this.stage, scale, anchor.x - x * scale, anchor.y - y * scale);
  }

  panned(from: StagePoint, to: StagePoint): Viewport {
    return this.#placed(this.stage, this.scale, this.origin.x + to.x - from.x, this.origin.y + to.y - from.y);
  }

  resized(stage: Size): Viewport {
    const [across, down] = [stage.width - this.stage.width, stage.height - this.stage.height];
    return this.#placed(stage, this.scale, this.origin.x + across / 2, this.origin.y + down / 2);
  }

  /** Part of the frame always stays on the stage. */
  #placed(stage: Size, scale: number, x: number, y: number): Viewport {
    const origin = stagePoint(
      clamp(x, MARGIN - this.frame.width * scale, stage.width - MARGIN),
      clamp(y, MARGIN - this.frame.height * scale, stage.height - MARGIN),
    );
    return new Viewport(stage, this.frame, scale, origin);
  }
}
