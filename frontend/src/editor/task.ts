import type { Box, FramePoint } from "./geometry";
import { Refused, SignedOut, Unreachable } from "./http";
import type { Spacing } from "./radiographs/sizes";
import type { Frame } from "./sam";
import type { Label, ShapeJson } from "./shapes";

export interface Specimen {
  readonly id: number;
  readonly name: string;
}

export interface TaskFrame extends Frame {
  /** The box round the scope's field. */
  readonly crop: Box;
  readonly picture: string;
  /** A radiograph's 16-bit PNG, if it has more than the picture's 8 bits, and its CLAHE view. */
  readonly levels: string | null;
  readonly equalised: string | null;
  readonly spacing: Spacing | null;
  /** The spacing is the detector's, on which things look larger than they are. */
  readonly magnified: boolean;
  readonly patient: string;
  /** The papilla that the frame represents, such as "Left upper 1". */
  readonly papilla: string | null;
  readonly recording: number;
  readonly moving: boolean;
  /** It is one slice of a stack. */
  readonly stacked: boolean;
  readonly time_ms: number;
  /** The specimen of stones that name none. */
  readonly specimen: number | null;
  readonly specimens: readonly Specimen[];
}

export const hasNeighbours = ({ moving, stacked }: TaskFrame): boolean => moving || stacked;

export interface Content {
  readonly shapes: readonly ShapeJson[];
  readonly outcome: "traced" | "empty" | "unusable";
  readonly unusable_reason: string;
  /** The labels that were on offer. Whether one added since is in the frame stays unknown. */
  readonly complete_labels: readonly number[];
}

export type Verdict = Pick<Content, "outcome" | "unusable_reason">;
export const TRACED: Verdict = { outcome: "traced", unusable_reason: "" };

export interface Revision extends Content {
  readonly id: string;
  readonly created_at: string;
}

export type State = "draft" | "skipped" | "returned" | "submitted" | "approved" | "superseded" | "practised";
export const isOpen = (state: State): boolean => ["draft", "skipped", "returned"].includes(state);

/** One person's tracing of one frame, as the server gives it. */
export interface Task {
  readonly id: number;
  readonly state: State;
  readonly practice: boolean;
  readonly frame: TaskFrame;
  readonly labels: readonly Label[];
  readonly revision: Revision | null;
  readonly prefill: readonly ShapeJson[];
  readonly findings: { heat: string; candidates: readonly { box: Box; confidence: number }[] } | null;
  readonly comments: readonly { comment: string; pin: FramePoint | null }[];
}

/** A task that can be painted at once. */
export interface Loaded {
  readonly task: Task;
  readonly picture: ImageBitmap;
  /** SAM has said that it can answer clicks on it. */
  isClickable?: boolean;
}

export const load = async (task: Task): Promise<Loaded> => ({ task, picture: await bitmapOf(task.frame.picture) });

/** The tracer must see the stored values, which are what models learn from. */
export const bitmapOf = async (url: string): Promise<ImageBitmap> =>
  createImageBitmap(await download(url), { colorSpaceConversion: "none" });

export async function download(url: string): Promise<Blob> {
  const response = await fetch(url).catch(() => Promise.reject(new Unreachable()));
  if (response.redirected) throw new SignedOut();
  if (!response.ok) throw new Refused(response.status, { detail: "The frame's picture could not be loaded." });
  return response.blob();
}
