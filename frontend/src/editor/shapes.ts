import type { Box, FramePoint, Size } from "./geometry";
import type { Mask } from "./masks/mask";
import { decode, encode } from "./masks/rle";
import type { Question } from "./sam";

export interface Label {
  readonly id: number;
  readonly name: string;
  /** Its key. */
  readonly index: number;
  /** Where shapes overlap, the higher order is on top. */
  readonly order: number;
  readonly colour: string;
  /** The label whose shapes these lie on, as a plaque lies on a papilla. */
  readonly within: number | null;
  /** Whether shapes have a view and a specimen. */
  readonly is_stone: boolean;
}

export interface ShapeJson {
  readonly number: number;
  readonly label: number;
  readonly mask: string;
  readonly origin: "hand" | "click" | "model" | "propagation" | "import";
  readonly view: "" | "surface" | "section";
  readonly specimen: number | null;
}

export interface Click {
  readonly at: FramePoint;
  readonly includes: boolean;
}

/** What SAM has been told about a shape. It rides on the shape, so undo covers it, but is never saved. */
export interface Prompt {
  /** The mask before the first click. */
  readonly start: Mask;
  readonly clicks: readonly Click[];
  readonly box?: Box;
  /** What SAM was last asked, until its other masks have been fetched too. */
  readonly question?: Question;
  /** SAM's last answers, best first. */
  readonly choices: readonly Mask[];
  readonly chosen: number;
  /** The shape before the newest click. */
  readonly earlier?: Shape;
}

export interface Shape extends Omit<ShapeJson, "mask"> {
  readonly mask: Mask;
  readonly prompt?: Prompt;
}

export const readShape = (json: ShapeJson, size: Size): Shape => ({ ...json, mask: decode(json.mask, size) });

export function writeShape({ number, label, mask, origin, view, specimen }: Shape): ShapeJson {
  return { number, label, mask: encode(mask), origin, view, specimen };
}
