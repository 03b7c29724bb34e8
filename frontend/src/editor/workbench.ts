import { confined } from "./confine";
import type { Drawing } from "./drawing";
import type { FramePoint } from "./geometry";
import type { Mask } from "./masks/mask";
import { type Frame, insist } from "./sam";
import { Effort } from "./saving/effort";
import type { Settings, ToolName } from "./settings";
import type { Label, Shape } from "./shapes";
import { Brush } from "./tools/brush";
import { Clicks } from "./tools/clicks";
import { Outline } from "./tools/outline";
import { Prompter } from "./tools/prompter";
import type { Desk, Tool } from "./tools/tool";
import type { Viewport } from "./view/viewport";

/** The view rests this long before SAM is asked to encode it. */
const PREPARE_AFTER_MS = 150;

/** What a workbench needs from the page round it. */
export interface Surroundings {
  readonly settings: Settings;
  readonly view: Viewport;
  readonly isOpen: boolean;
  readonly isEditable: boolean;
  say(message: string): void;
  /** Bring the stage and the panels up to date. */
  refresh(): void;
  /** The stage alone. */
  repaint(): void;
}

/** One frame's drawing with the tools that work on it. */
export class Workbench implements Desk {
  readonly prompter = new Prompter(this);
  readonly effort = new Effort();
  readonly #tools: Partial<Record<ToolName, Tool>> = {
    clicks: new Clicks(this, this.prompter),
    brush: new Brush(this, false),
    eraser: new Brush(this, true),
    polygon: new Outline(this, false),
    freehand: new Outline(this, true),
  };
  #preparing?: number;

  constructor(
    readonly frame: Frame,
    readonly drawing: Drawing,
    private readonly page: Surroundings,
  ) {}

  get settings(): Settings {
    return this.page.settings;
  }

  get view(): Viewport {
    return this.page.view;
  }

  get isOpen(): boolean {
    return this.page.isOpen;
  }

  get isEditable(): boolean {
    return this.page.isEditable;
  }

  /** Whether SAM is still encoding the view, or answering a click. */
  get isWaiting(): boolean {
    return this.#preparing !== undefined || this.prompter.isBusy;
  }

  get canUndo(): boolean {
    return (
      this.drawing.history.canUndo ||
      this.prompter.isBusy ||
      Boolean(this.tool?.marks.some(({ kind }) => kind === "corner"))
    );
  }

  get tool(): Tool | undefined {
    return this.#tools[this.settings.tool];
  }

  say(message: string): void {
    this.page.say(message);
  }

  refresh(): void {
    this.page.refresh();
  }

  repaint(): void {
    this.page.repaint();
  }

  reshaped(shape: Shape, mask: Mask): Shape {
    return { ...shape, mask: this.settings.confine ? confined(this.drawing, shape, mask) : mask, prompt: undefined };
  }

  reshape(shape: Shape, mask: Mask): void {
    const after = this.reshaped(shape, mask);
    if (!after.mask.difference(shape.mask).isEmpty) this.drawing.put(after);
    else if (!mask.difference(shape.mask).isEmpty) {
      const host = this.drawing.hostOf(this.drawing.labelOf(shape))!.name;
      this.say(`That lies outside the ${host}. To draw there, untick “Keep inside ${host}”.`);
    }
  }

  pick(at: FramePoint): void {
    this.select(this.drawing.at(at));
  }

  select(shape: Shape | undefined): void {
    this.finishGesture();
    this.prompter.letGo();
    this.drawing.select(shape);
  }

  selectNext(): void {
    const { shapes, locked, selected = 0 } = this.drawing;
    const free = shapes.filter(({ number }) => !locked.has(number));
    this.select(free.find(({ number }) => number > selected) ?? free[0]);
  }

  /** Finish the shape in hand, and start the next with this label. */
  choose(label: Label): void {
    this.select(undefined);
    this.tool?.hover(undefined, false);
    this.drawing.choose(label);
    this.settings.takesAway = false;
    this.refresh();
  }

  hide(): void {
    const { current, shapes } = this.drawing;
    this.drawing.toggleHidden((current ? [current] : shapes).map(({ number }) => number));
  }

  /** Take back the gesture under way, or else the shape's clicks, and let go of the shape. */
  cancel(): void {
    if (this.tool?.cancel()) return;
    if (this.settings.tool === "clicks") this.prompter.cancel();
    this.select(undefined);
  }

  /** Start the frame afresh, as after a useless pre-fill. Locked shapes stay, and one Undo brings the rest back. */
  clear(): void {
    this.tool?.cancel();
    this.prompter.abandon();
    const { drawing } = this;
    drawing.replaceAll(drawing.shapes.filter(({ number }) => drawing.locked.has(number)));
  }

  async undo(): Promise<void> {
    if (this.tool?.stepBack?.()) return;
    this.finishGesture();
    await this.prompter.settled;
    // A submission that was asked for meanwhile has waited behind this, and must not include what is undone.
    if (this.isOpen) this.drawing.undo();
  }

  redo(): void {
    this.tool?.cancel();
    this.drawing.redo();
  }

  use(tool: ToolName): void {
    this.finishGesture();
    this.tool?.hover(undefined, false);
    this.settings.tool = tool;
    this.settings.takesAway = false;
    this.prepare();
  }

  /** Keep what a stroke or an open polygon has so far. Says whether there was one. */
  finishGesture(): boolean {
    return this.tool?.finish?.() ?? false;
  }

  /** Have SAM encode the view before a click needs it. */
  prepare(delay = PREPARE_AFTER_MS): void {
    this.stopPreparing();
    if (this.settings.tool !== "clicks" || !this.isOpen) return;
    const timer = window.setTimeout(async () => {
      // A click says why SAM cannot answer.
      await insist(this.frame, { region: this.view.visible }, () => this.#preparing === timer).catch(() => undefined);
      if (this.#preparing === timer) this.stopPreparing();
      this.refresh();
    }, delay);
    this.#preparing = timer;
  }

  stopPreparing(): void {
    clearTimeout(this.#preparing);
    this.#preparing = undefined;
  }
}
