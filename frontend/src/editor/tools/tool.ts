import type { Drawing } from "../drawing";
import type { Box, FramePoint } from "../geometry";
import type { Mask } from "../masks/mask";
import type { Frame } from "../sam";
import type { Settings } from "../settings";
import type { Shape } from "../shapes";
import type { Viewport } from "../view/viewport";

/** What a tool works with. */
export interface Desk {
  readonly frame: Frame;
  readonly drawing: Drawing;
  readonly settings: Settings;
  readonly view: Viewport;
  /** What the shape would be with this mask, once confined. */
  reshaped(shape: Shape, mask: Mask): Shape;
  /** Make the edit, or say why nothing came of it. */
  reshape(shape: Shape, mask: Mask): void;
  say(message: string): void;
  refresh(): void;
}

/** A guide over the picture. It keeps its size on screen, apart from a ring. */
export type Mark =
  | { readonly kind: "include" | "exclude" | "corner"; readonly at: FramePoint }
  | { readonly kind: "pin"; readonly at: FramePoint; readonly text: string }
  | { readonly kind: "ring"; readonly at: FramePoint; readonly radius: number }
  | { readonly kind: "line"; readonly through: readonly FramePoint[] }
  | { readonly kind: "box"; readonly box: Box }
  | { readonly kind: "find"; readonly box: Box; readonly text: string };

/** How near, in CSS pixels, a press must be to count as on a mark, or a release as a click. */
export const REACH = 7;

export interface Tool {
  /** The shape as the gesture under way would leave it. */
  readonly unfinished?: Shape;
  /** What a click would give. */
  readonly preview?: Mask;
  readonly marks: Mark[];
  /** `takesAway` is the right button, Alt, a pen's eraser or the toolbar's switch. */
  press(at: FramePoint, takesAway: boolean): void;
  /** `path` is every place that the pointer has been since the last call. */
  drag(path: readonly FramePoint[]): void;
  release(at: FramePoint): void;
  /** The pointer is up, and here or off the stage. */
  hover(at: FramePoint | undefined, takesAway: boolean): void;
  /** These three say whether there was a gesture to act on. */
  finish?(): boolean;
  cancel(): boolean;
  stepBack?(): boolean;
}
