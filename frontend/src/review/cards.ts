import { part } from "../editor/dom";
import type { FramePoint } from "../editor/geometry";
import { SignedOut, Unreachable } from "../editor/http";
import { drawOverlays } from "./overlays";
import { Zoom } from "./zoom";

const REACTION_MS = 700;

type OnClick = (picture: SVGSVGElement, at: FramePoint) => void;

/** One frame of the queue, as the server rendered it. */
export class Card {
  readonly zoom: Zoom;
  isDecided = false;

  constructor(
    readonly element: HTMLElement,
    onClick: OnClick,
  ) {
    this.zoom = new Zoom(element, onClick);
    const picture = new Image();
    picture.src = part("image", element).getAttribute("href")!;
    picture.decode().then(
      () => this.#setReady(true),
      () => part(".versions", element).before("The picture did not load. Reload the page to try again."),
    );
  }

  get name(): string {
    return `frame ${this.element.dataset.frame}`;
  }

  /** Nothing is decided on a picture that has not arrived. */
  get isReady(): boolean {
    return this.element.hasAttribute("data-ready");
  }

  /** For when it appears unasked: a key that is already on its way was meant for another frame. */
  hesitate(): void {
    this.#setReady(false);
    setTimeout(() => this.#setReady(true), REACTION_MS);
  }

  #setReady(isReady: boolean): void {
    this.element.toggleAttribute("data-ready", isReady);
  }
}

/** The queue's frames in order, fetched ahead of need. */
export class Cards {
  readonly all: Card[] = [];
  isComplete = false;
  #after = "";
  #fetching?: Promise<void>;

  constructor(
    private readonly holder: HTMLElement,
    private readonly address: string,
    private readonly onClick: OnClick,
  ) {
    this.#take(part(".batch", holder));
  }

  fetchMore(): Promise<void> {
    return (this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined)));
  }

  async #fetch(): Promise<void> {
    const query = new URLSearchParams(location.search);
    query.set("after", this.#after);
    const response = await fetch(`${this.address}?${query}`).catch(() => undefined);
    if (!response?.ok) throw new Unreachable();
    if (response.redirected) throw new SignedOut();
    const batch = part(".batch", document.createRange().createContextualFragment(await response.text()));
    drawOverlays(batch);
    this.holder.append(batch);
    this.#take(batch);
  }

  #take(batch: HTMLElement): void {
    this.isComplete = "last" in batch.dataset;
    for (const element of batch.querySelectorAll<HTMLElement>(".review-card")) {
      this.#after = element.dataset.place!;
      // A new model can move a frame further down the queue while it is on this page.
      const isRepeat = this.all.some((card) => card.element.dataset.frame === element.dataset.frame);
      if (isRepeat || !element.querySelector(".version")) element.remove();
      else this.all.push(new Card(element, this.onClick));
    }
  }
}
