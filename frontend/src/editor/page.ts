import { part, setShown, setText } from "./dom";
import { Drawing } from "./drawing";
import { Controls } from "./panels/controls";
import { pinsOf, showHeading, showStanding } from "./panels/heading";
import { LabelList } from "./panels/label-list";
import { ShapeList } from "./panels/shape-list";
import { Pointer } from "./pointer";
import { Lightbox } from "./radiographs/lightbox";
import { Settings } from "./settings";
import { readShape, type Shape, type ShapeJson } from "./shapes";
import { Suggestions } from "./suggestions";
import { isOpen, type Loaded, type Task } from "./task";
import { layersOf } from "./view/layers";
import { Stage } from "./view/stage";
import type { Viewport } from "./view/viewport";
import { type Surroundings, Workbench } from "./workbench";

const MESSAGE_MS = 6000;

/** What the page tells the code that drives it. */
export interface Listener {
  opened(task: Task): void;
  edited(): void;
  updated(): void;
}

/** The editor as it is on screen: one frame on the stage, and the panels round it. */
export class Page implements Surroundings {
  readonly root = part(".editor");
  readonly settings = new Settings();
  readonly stage = new Stage(part("#stage"), () => this.#moved());
  task?: Task;
  bench?: Workbench;
  suggestions?: Suggestions;
  lightbox?: Lightbox;
  /** The frame is being handed over or exchanged, so it takes no edits. */
  isBusy = false;
  readonly #controls = new Controls(this.settings, () => this.refresh());
  #lists: { update(): void }[] = [];
  #isPaintDue = false;
  #arePanelsStale = false;
  #messageTimer?: number;

  constructor(private readonly listener: Listener) {
    new Pointer(this.stage, this);
    for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
      addEventListener(type, () => this.bench?.effort.note(), { capture: true, passive: true });
    }
    // After the mouse or pen has used a control, the keys go back to tracing. The keyboard keeps its place.
    let isPointing = false;
    for (const type of ["pointerdown", "keydown"])
      addEventListener(type, () => (isPointing = type === "pointerdown"), true);
    for (const type of ["click", "change"]) {
      this.root.addEventListener(
        type,
        ({ target }) => {
          const isOpeningList = type === "click" && (target as Element).closest("select, .facets label");
          if (isPointing && !isOpeningList) this.stage.element.focus();
        },
        true,
      );
    }
  }

  get view(): Viewport {
    return this.stage.view;
  }

  /** Whether the tracing on show may still be changed by this person. */
  get isOpen(): boolean {
    return this.task !== undefined && isOpen(this.task.state);
  }

  get isEditable(): boolean {
    return this.isOpen && !this.isBusy;
  }

  show({ task, picture, isClickable }: Loaded, shapes: readonly ShapeJson[]): Workbench {
    // A papilla's blank frame starts with the label that its plaques will lie on.
    const host = task.frame.papilla && !shapes.length ? task.labels.find(({ within }) => within)?.within : undefined;
    const label = task.labels.find(({ id }) => id === (host ?? this.bench?.drawing.label.id));
    this.bench?.stopPreparing();
    this.task = task;
    const drawing = new Drawing(task.frame, task.labels, this.shapesOf(shapes), () => this.listener.edited());
    if (label) drawing.choose(label);
    // A lone shape is almost always what the first click is meant to mend.
    if (shapes.length === 1 && this.isOpen) drawing.select(drawing.shapes[0]);
    const bench = (this.bench = new Workbench(task.frame, drawing, this));
    this.suggestions = new Suggestions(bench);
    this.lightbox?.close();
    this.lightbox = task.frame.radiograph ? new Lightbox(task, this.settings, this) : undefined;
    this.settings.takesAway = false;
    this.#lists = [new LabelList(bench), new ShapeList(bench, task.frame)];
    showHeading(task);
    setShown(part("#nothing-open"), false);
    this.listener.opened(task);
    this.stage.show(picture, task.frame.crop);
    if (isClickable) bench.stopPreparing();
    else bench.prepare(0);
    this.refresh();
    return bench;
  }

  /** Say that no frame is left, or why none could be opened. */
  showNothing(failure?: Error): void {
    this.bench?.stopPreparing();
    this.lightbox?.close();
    this.task = this.bench = this.suggestions = this.lightbox = undefined;
    delete this.root.dataset.frame;
    setText(part("#title"), "");
    setShown(part("#standing"), false);
    setShown(part("[data-when=none-left]"), !failure);
    setShown(part("[data-when=failed]"), failure !== undefined);
    setText(part("[data-when=failed] p"), failure?.message ?? "");
    setShown(part("#nothing-open"), true);
  }

  shapesOf(shapes: readonly ShapeJson[]): Shape[] {
    return shapes.map((shape) => readShape(shape, this.task!.frame));
  }

  say(message: string): void {
    setText(part("#message"), message);
    clearTimeout(this.#messageTimer);
    if (message) this.#messageTimer = window.setTimeout(() => this.say(""), MESSAGE_MS);
  }

  refresh(): void {
    this.#arePanelsStale = true;
    this.repaint();
  }

  repaint(): void {
    if (!this.#isPaintDue) requestAnimationFrame(() => this.#paint());
    this.#isPaintDue = true;
  }

  #moved(): void {
    this.bench?.prepare();
    this.refresh();
  }

  #paint(): void {
    const { bench, task, suggestions, stage, lightbox } = this;
    const arePanelsStale = this.#arePanelsStale;
    this.#isPaintDue = this.#arePanelsStale = false;
    if (bench && task && suggestions) {
      const marks = [...(lightbox?.marks ?? []), ...pinsOf(task), ...(bench.tool?.marks ?? [])];
      stage.paint(layersOf(bench, suggestions.shapes), marks, lightbox);
      if (arePanelsStale) this.#updatePanels(bench, task, suggestions);
    }
    if (arePanelsStale) this.listener.updated();
  }

  #updatePanels(bench: Workbench, task: Task, { offer }: Suggestions): void {
    const { element } = this.stage;
    this.root.dataset.frame = String(task.frame.id);
    element.dataset.tool = bench.isEditable || this.settings.tool === "window" ? this.settings.tool : "select";
    element.ariaBusy = String(this.isBusy || bench.isWaiting);
    for (const list of this.#lists) list.update();
    this.lightbox?.update();
    this.#controls.update(bench);
    showStanding(task);
    setText(part("#zoom"), `${Math.round(this.view.scale * 100)}%`);
    setText(part("#offer span"), offer);
    setShown(part("#offer"), offer !== "");
  }
}
