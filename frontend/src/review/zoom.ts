import { type Box, distance, type FramePoint, grow, type StagePoint, stagePoint } from "../editor/geometry";
import { Viewport } from "../editor/view/viewport";
import { frameSize } from "./overlays";

const LONGEST_CLICK = 4;
const ZOOM_PER_WHEEL_PIXEL = 1.002;

/** Zooms and pans all the pictures in an element together, since they show one frame at one size. */
export class Zoom {
  readonly #pictures: SVGSVGElement[];
  readonly #field: Box;
  /** Absent while the pictures fit, which the browser does by itself at any size. */
  #view?: Viewport;
  #visited = 0;

  constructor(element: HTMLElement, onClick?: (picture: SVGSVGElement, at: FramePoint) => void) {
    this.#pictures = [...element.querySelectorAll<SVGSVGElement>("svg.picture")];
    const { x, y, width, height } = this.#pictures[0]!.viewBox.baseVal;
    this.#field = [x, y, x + width, y + height];
    for (const picture of this.#pictures) this.#listen(picture, onClick);
  }

  by(factor: number, anchor?: StagePoint): void {
    const view = this.#current();
    this.#show(view.zoomed(factor, anchor ?? view.centre));
  }

  fit(): void {
    const [left, top, right, bottom] = this.#field;
    this.#view = undefined;
    this.#frame([left, top, right - left, bottom - top]);
  }

  /** Go close to each ringed shape in turn, and then back to the whole. */
  visit(): void {
    const rings = this.#pictures.flatMap((picture) => [...picture.querySelectorAll("circle")]);
    this.#visited = (this.#visited + 1) % (rings.length + 1);
    if (!this.#visited) return this.fit();
    const { x, y, width, height } = rings[this.#visited - 1]!.getBBox();
    const { stage, frame } = this.#current();
    this.#show(Viewport.fitting(stage, frame, grow([x, y, x + width, y + height], width)));
  }

  #listen(picture: SVGSVGElement, onClick?: (picture: SVGSVGElement, at: FramePoint) => void): void {
    let drag: { start: StagePoint; last: StagePoint; moved: boolean } | undefined;
    const place = ({ clientX, clientY }: MouseEvent) => {
      const { left, top } = picture.getBoundingClientRect();
      return stagePoint(clientX - left, clientY - top);
    };
    picture.addEventListener("dblclick", () => this.fit());
    picture.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.by(ZOOM_PER_WHEEL_PIXEL ** -event.deltaY, place(event));
    });
    picture.addEventListener("pointerdown", (event) => {
      if (event.button > 1) return;
      event.preventDefault();
      picture.setPointerCapture(event.pointerId);
      drag = { start: place(event), last: place(event), moved: false };
    });
    picture.addEventListener("pointermove", (event) => {
      if (!drag || !(drag.moved ||= distance(drag.start, place(event)) > LONGEST_CLICK)) return;
      this.#show(this.#current().panned(drag.last, place(event)));
      drag.last = place(event);
    });
    picture.addEventListener("pointerup", ({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(picture.getScreenCTM()!.inverse());
      if (drag && !drag.moved) onClick?.(picture, { x, y });
    });
    picture.addEventListener("lostpointercapture", () => (drag = undefined));
  }

  #current(): Viewport {
    const picture = this.#pictures[0]!;
    const { width, height } = picture.getBoundingClientRect();
    return this.#view?.resized({ width, height }) ?? Viewport.fitting({ width, height }, frameSize(picture), this.#field);
  }

  #show(view: Viewport): void {
    const { x, y } = view.toFrame(stagePoint(0, 0));
    this.#view = view;
    this.#frame([x, y, view.stage.width / view.scale, view.stage.height / view.scale]);
  }

  #frame(viewBox: number[]): void {
    for (const picture of this.#pictures) picture.setAttribute("viewBox", viewBox.join(" "));
  }
}
