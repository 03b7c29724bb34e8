import { part, setShown } from "../editor/dom";
import { type FramePoint, holds, wholeFrame } from "../editor/geometry";
import { frameSize } from "./overlays";

export interface Remark {
  readonly comment: string;
  readonly pin: FramePoint | null;
}

/** The comment that goes back with a tracing, and the spot that it is about. */
export class ReturnForm {
  readonly #comment: HTMLInputElement;
  readonly #mark = document.createElementNS("http://www.w3.org/2000/svg", "path");
  #version?: HTMLElement;
  #pin: FramePoint | null = null;
  /** Kept, so that a return that fails, is interrupted or is undone does not lose its words. */
  readonly #typed = new WeakMap<HTMLElement, string>();

  constructor(
    private readonly form: HTMLFormElement,
    send: (version: HTMLElement, remark: Remark) => void,
  ) {
    this.#comment = part("input", form);
    this.#mark.classList.add("pin", "new");
    form.addEventListener("reset", () => this.close());
    document.addEventListener("keydown", (event) => event.key === "Escape" && this.close());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const remark = { comment: this.#comment.value.trim(), pin: this.#pin };
      if (remark.comment) send(this.#version!, remark);
    });
  }

  open(version: HTMLElement): void {
    this.close();
    this.#version = version;
    version.classList.add("returning");
    setShown(this.form, true);
    this.#comment.value = this.#typed.get(version) ?? "";
    this.#comment.focus();
  }

  close(): void {
    if (this.#version) this.#typed.set(this.#version, this.#comment.value);
    this.#version?.classList.remove("returning");
    [this.#version, this.#pin] = [undefined, null];
    this.#mark.remove();
    this.#comment.blur();
    setShown(this.form, false);
  }

  pin(picture: SVGSVGElement, at: FramePoint): void {
    if (!this.#version?.contains(picture) || !holds(wholeFrame(frameSize(picture)), at)) return;
    this.#pin = at;
    this.#mark.setAttribute("d", `M${at.x} ${at.y}h0`);
    picture.append(this.#mark);
    this.#comment.focus();
  }
}
