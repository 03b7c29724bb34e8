export type ToolName = "clicks" | "brush" | "eraser" | "polygon" | "freehand" | "select";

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
}
