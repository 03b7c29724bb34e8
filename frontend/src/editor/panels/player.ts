import { answerTo, clock, part, setText } from "../dom";
import { clamp } from "../geometry";
import { get } from "../http";

const LONG_STEP = 10;

/** The recording's video, stepped frame by frame. */
export class Player {
  readonly #dialog = part<HTMLDialogElement>("#player");
  readonly #video = part<HTMLVideoElement>("video", this.#dialog);
  readonly #slider = part<HTMLInputElement>("input", this.#dialog);
  #times: readonly number[] = [];

  constructor() {
    const [video, dialog] = [this.#video, this.#dialog];
    const toggle = () => (video.paused ? void video.play() : this.#go(this.#index));
    const steps: Record<string, number> = { f: 1, arrowright: 1, d: -1, arrowleft: -1 };
    part(".play", dialog).addEventListener("click", toggle);
    video.addEventListener("click", toggle);
    part(".back", dialog).addEventListener("click", () => this.#go(this.#index - 1));
    part(".on", dialog).addEventListener("click", () => this.#go(this.#index + 1));
    this.#slider.addEventListener("input", () => this.#go(this.#slider.valueAsNumber));
    for (const type of ["timeupdate", "play", "pause"]) video.addEventListener(type, () => this.#update());
    dialog.addEventListener("keydown", (event) => {
      const step = steps[event.key.toLowerCase()];
      const isOnButton = event.target instanceof HTMLButtonElement;
      if (event.ctrlKey || event.metaKey) return;
      if (step) this.#go(this.#index + step * (event.shiftKey ? LONG_STEP : 1));
      else if (event.key === " " && !isOnButton) toggle();
      else if (event.key === "Enter" && !isOnButton) dialog.close("add");
      else return;
      event.preventDefault();
    });
  }

  /** Play a recording from a time. Resolves to the time of the frame to add, if one was chosen. */
  async choose(recording: number, from: number): Promise<number | undefined> {
    const [{ playback }, { times_ms }] = await Promise.all([
      get<{ playback: string | null }>(`/api/recordings/${recording}/`),
      get<{ times_ms: number[] }>(`/api/recordings/${recording}/times/`),
    ]);
    if (!playback) throw new Error("The video is still being prepared for playing. Try again in a moment.");
    this.#times = times_ms;
    this.#slider.max = String(times_ms.length - 1);
    if (this.#video.getAttribute("src") !== playback) this.#video.src = playback;
    this.#go(this.#indexAt(from));
    const answer = await answerTo(this.#dialog);
    this.#video.pause();
    return answer === "add" ? this.#times[this.#index] : undefined;
  }

  get #index(): number {
    return this.#indexAt(this.#video.currentTime * 1000);
  }

  #indexAt(ms: number): number {
    return Math.max(
      this.#times.findLastIndex((time) => time <= ms),
      0,
    );
  }

  #go(index: number): void {
    this.#video.pause();
    // A millisecond in, so that rounding cannot land on the frame before.
    this.#video.currentTime = (this.#times[clamp(index, 0, this.#times.length - 1)]! + 1) / 1000;
    this.#update();
  }

  #update(): void {
    const index = this.#index;
    this.#slider.valueAsNumber = index;
    setText(
      part("output", this.#dialog),
      `${clock(this.#times[index] ?? 0)} · frame ${index + 1} of ${this.#times.length}`,
    );
    setText(part(".play span", this.#dialog), this.#video.paused ? "Play" : "Pause");
  }
}
