import { distance, type StagePoint, stagePoint } from "./geometry";
import type { Lightbox } from "./radiographs/lightbox";
import type { Stage } from "./view/stage";
import type { Workbench } from "./workbench";

const MIDDLE_BUTTON = 1;
const RIGHT_BUTTON = 2;
const PEN_ERASER = 5;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
/** A trackpad's pinch arrives as the wheel with Ctrl, in much smaller steps. */
const PINCH_GAIN = 5;
const WHEEL_PIXELS_PER_LINE = 33;

/** Sends mouse and pen to the tool, or to the view. Fingers only pan and pinch, so a resting palm draws nothing. */
export class Pointer {
  #drawing?: number;
  readonly #panning = new Map<number, StagePoint>();
  #windowing?: { id: number; last: StagePoint };
  #isSpaceDown = false;

  constructor(
    private readonly stage: Stage,
    private readonly page: { readonly bench?: Workbench; readonly lightbox?: Lightbox },
  ) {
    const { element } = stage;
    element.addEventListener("pointerdown", (event) => this.#down(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    element.addEventListener("pointerup", (event) => this.#up(event));
    element.addEventListener("pointercancel", (event) => this.#up(event));
    element.addEventListener("pointerleave", () => this.#leave());
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    element.addEventListener("dblclick", (event) => this.#doubleClick(event));
    element.addEventListener("contextmenu", (event) => event.preventDefault());
    // Or the middle button starts the browser's own scrolling.
    element.addEventListener("mousedown", (event) => event.preventDefault());
    for (const type of ["keydown", "keyup"] as const) {
      addEventListener(type, ({ code }) => code === "Space" && this.#holdSpace(type === "keydown"));
    }
    addEventListener("blur", () => this.#holdSpace(false));
  }

  #down(event: PointerEvent): void {
    const { bench } = this.page;
    if (!bench || this.#drawing !== undefined) return;
    this.stage.element.setPointerCapture(event.pointerId);
    this.stage.element.focus();
    const at = this.#at(event);
    const pixel = this.stage.view.toFrame(at);
    const onlyPans = event.pointerType === "touch" || event.button === MIDDLE_BUTTON || this.#isSpaceDown;
    if (!onlyPans && this.page.lightbox && (event.shiftKey || bench.settings.tool === "window")) {
      this.#windowing = { id: event.pointerId, last: at };
    } else if (onlyPans || !bench.isEditable) this.#panning.set(event.pointerId, at);
    else if (bench.settings.tool === "select" || event.ctrlKey || event.metaKey) {
      bench.pick(pixel);
      this.#panning.set(event.pointerId, at);
    } else {
      this.#panning.clear();
      this.#drawing = event.pointerId;
      const isRight = event.button === RIGHT_BUTTON || event.button === PEN_ERASER;
      bench.effort.clicks++;
      bench.tool?.press(pixel, isRight || event.altKey !== bench.settings.takesAway);
    }
    bench.refresh();
  }

  #move(event: PointerEvent): void {
    const { bench } = this.page;
    const { view } = this.stage;
    if (this.#panning.has(event.pointerId)) return this.#pan(event.pointerId, this.#at(event));
    if (event.pointerId === this.#windowing?.id) {
      this.page.lightbox?.drag(this.#windowing.last, (this.#windowing.last = this.#at(event)));
      return bench?.refresh();
    }
    if (!bench?.isEditable || event.pointerType === "touch") return;
    if (event.pointerId === this.#drawing) {
      // A pen reports more often than the screen is painted, and a curve needs every report.
      const reports = event.getCoalescedEvents?.() ?? [];
      bench.tool?.drag((reports.length ? reports : [event]).map((report) => view.toFrame(this.#at(report))));
    } else bench.tool?.hover(view.toFrame(this.#at(event)), event.altKey !== bench.settings.takesAway);
    bench.repaint();
  }

  #up(event: PointerEvent): void {
    this.#panning.delete(event.pointerId);
    if (event.pointerId === this.#windowing?.id) this.#windowing = undefined;
    if (event.pointerId !== this.#drawing) return;
    this.#drawing = undefined;
    const { bench } = this.page;
    if (event.type === "pointerup") bench?.tool?.release(this.stage.view.toFrame(this.#at(event)));
    else bench?.finishGesture();
    bench?.refresh();
  }

  #leave(): void {
    if (this.#drawing !== undefined) return;
    this.page.bench?.tool?.hover(undefined, false);
    this.page.bench?.repaint();
  }

  #pan(id: number, to: StagePoint): void {
    const from = this.#panning.get(id)!;
    const pivot = [...this.#panning].find(([other]) => other !== id)?.[1];
    this.#panning.set(id, to);
    if (!pivot) return this.stage.pan(from, to);
    const midway = (finger: StagePoint) => stagePoint((finger.x + pivot.x) / 2, (finger.y + pivot.y) / 2);
    this.stage.pan(midway(from), midway(to));
    this.stage.zoom(distance(pivot, to) / Math.max(distance(pivot, from), 1), midway(to));
  }

  #wheel(event: WheelEvent): void {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_PIXELS_PER_LINE : 1);
    const gain = event.ctrlKey && Math.abs(pixels) < WHEEL_PIXELS_PER_LINE ? PINCH_GAIN : 1;
    this.stage.zoom(Math.exp(-pixels * gain * ZOOM_PER_WHEEL_PIXEL), this.#at(event));
  }

  /** With SAM's tool the second click takes back the first. With the others, two quick taps are drawing. */
  #doubleClick(event: MouseEvent): void {
    const { bench } = this.page;
    const tool = bench?.isEditable ? bench.settings.tool : "select";
    if (tool === "clicks" || tool === "select" || tool === "window" || event.ctrlKey) this.stage.fit();
  }

  #holdSpace(isDown: boolean): void {
    this.#isSpaceDown = isDown;
    this.stage.element.classList.toggle("panning", isDown);
  }

  #at(event: MouseEvent): StagePoint {
    const { left, top } = this.stage.element.getBoundingClientRect();
    return stagePoint(event.clientX - left, event.clientY - top);
  }
}
