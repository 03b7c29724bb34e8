import { part } from "../dom";
import type { Box, Size, StagePoint } from "../geometry";
import type { Lightbox } from "../radiographs/lightbox";
import type { Mark } from "../tools/tool";
import { paintMarks } from "./marks";
import { type Layers, Painter, paintPicture } from "./painter";
import { Viewport } from "./viewport";

/** The picture, the masks over it and the marks over those, under one viewport. */
export class Stage {
  view: Viewport;
  picture?: ImageBitmap;
  readonly #painter: Painter;
  #field?: Box;
  #painted: unknown[] = [];
  #isFitted = true;

  constructor(
    readonly element: HTMLElement,
    private readonly onMove: () => void,
  ) {
    this.#painter = new Painter(part(".masks", element));
    this.view = Viewport.fitting(this.#size, this.#size);
    // The device's box also changes when the window moves to a screen with another pixel ratio.
    const box =
      "devicePixelContentBoxSize" in ResizeObserverEntry.prototype ? "device-pixel-content-box" : "content-box";
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.#move(this.view.resized(this.#size)))).observe(
      element,
      { box },
    );
  }

  /** `field` is the part worth fitting: the scope's view. */
  show(picture: ImageBitmap, field: Box): void {
    this.picture?.close();
    [this.picture, this.#field] = [picture, field];
    this.fit();
  }

  fit(): void {
    this.#move(Viewport.fitting(this.#size, this.picture ?? this.#size, this.#field));
    this.#isFitted = true;
  }

  zoom(factor: number, anchor: StagePoint = this.view.centre): void {
    this.#move(this.view.zoomed(factor, anchor));
  }

  pan(from: StagePoint, to: StagePoint): void {
    this.#move(this.view.panned(from, to));
  }

  paint(layers: Layers, marks: readonly Mark[], lightbox?: Lightbox): void {
    if (!this.picture || !this.view.stage.width) return;
    const [other, heat] = [lightbox?.picture, lightbox?.heat];
    const shows = [this.view, other?.look, heat];
    if (shows.some((value, index) => value !== this.#painted[index])) {
      paintPicture(part(".picture", this.element), this.view, other?.source ?? this.picture, heat);
      this.#painted = shows;
    }
    this.#painter.paint(this.view, layers);
    paintMarks(part(".marks", this.element), this.view, marks);
  }

  #move(view: Viewport): void {
    this.view = view;
    this.#isFitted = false;
    this.onMove();
  }

  get #size(): Size {
    const { width, height } = this.element.getBoundingClientRect();
    return { width, height };
  }
}
