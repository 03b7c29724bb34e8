import { clock, copyOf, part, setShown, setText } from "../dom";
import { get } from "../http";
import { hasNeighbours, type TaskFrame } from "../task";

export interface FilmFrame {
  readonly id: number;
  readonly time_ms: number;
  readonly thumbnail: string;
}

/** The frames of the open frame's recording, in time order. */
export class Filmstrip {
  readonly #film = part("#film");
  #frames: readonly FilmFrame[] = [];
  #current?: TaskFrame;

  constructor(private readonly onPick: (frame: number) => void) {}

  /** The frames before (-1) or after (1) the open one, nearest first. */
  beside(direction: 1 | -1): number[] {
    const ids = this.#frames.map(({ id }) => id);
    const place = ids.indexOf(this.#current?.id ?? 0);
    if (place < 0) return [];
    return direction > 0 ? ids.slice(place + 1) : ids.slice(0, place).reverse();
  }

  async show(frame: TaskFrame): Promise<void> {
    this.#current = frame;
    setShown(this.#film, hasNeighbours(frame));
    setShown(part("[data-command=player]", this.#film), frame.moving);
    if (!this.#frames.some(({ id }) => id === frame.id)) {
      this.#list([]);
      const frames = hasNeighbours(frame) ? await get<FilmFrame[]>(`/api/recordings/${frame.recording}/frames/`) : [];
      if (this.#current !== frame) return;
      this.#list(frames);
    }
    for (const button of this.#buttons) button.ariaCurrent = button.value === String(frame.id) ? "true" : null;
    this.#film.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }

  markSuggested(frames: readonly number[]): void {
    for (const button of this.#buttons) button.toggleAttribute("data-suggested", frames.includes(Number(button.value)));
  }

  get #buttons(): NodeListOf<HTMLButtonElement> {
    return this.#film.querySelectorAll("li button");
  }

  #list(frames: readonly FilmFrame[]): void {
    this.#frames = frames;
    const items = frames.map(({ id, time_ms, thumbnail }, index) => {
      const item = copyOf("#film-frame");
      const button = part<HTMLButtonElement>("button", item);
      button.value = String(id);
      button.addEventListener("click", () => this.onPick(id));
      part<HTMLImageElement>("img", item).src = thumbnail;
      setText(part("span", item), this.#current!.moving ? clock(time_ms) : `Slice ${index + 1}`);
      return item;
    });
    part("ol", this.#film).replaceChildren(...items);
  }
}
