export type ToolName = "clicks" | "brush" | "eraser" | "polygon" | "freehand" | "select" | "window";

export const PLAIN_VIEW = { brightness: 1, contrast: 1, gamma: 1, level: 0.5, doublings: 0, clahe: false };

/** How this person has set the editor up. It lasts from frame to frame. */
export class Settings {
  tool: ToolName = "clicks";
  /** For a pen, which has no right button. */
  takesAway = false;
  /** The brush's diameter in CSS pixels. */
  brush = 24;
  fill = true;
  preview = true;
  confine = true;
  brightness = 1;
  contrast = 1;
  gamma = 1;
  /** A radiograph's window: its middle, where the film's own runs from 0 to 1, and how often its width is doubled. */
  level = 0.5;
  doublings = 0;
  clahe = false;
  /** Whether the model's heat map and candidates show, where there are any. */
  findings = true;
}
