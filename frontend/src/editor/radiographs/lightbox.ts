import { part, setShown, setText } from "../dom";
import { type Box, clamp, type StagePoint } from "../geometry";
import type { Settings } from "../settings";
import { bitmapOf, download, type Task } from "../task";
import type { Mark } from "../tools/tool";
import { type Levels, relative, shade, type Window, windowFor } from "./levels";

/** The narrowest window is this many halvings of the film's own. */
const NARROWEST = -7;
/** A drag of this many CSS pixels doubles the width, or moves the level by half of it. */
const DRAG = 200;

/** How one radiograph is looked at: through a window or after CLAHE, with or without what the model found. */
export class Lightbox {
  #levels?: Levels;
  #equalised?: ImageBitmap;
  #heat?: ImageBitmap;
  #windowed?: { canvas: OffscreenCanvas; pixels: ImageData; shows: string };
  #isEqualisedAsked = false;
  readonly #decoder = new Worker(new URL("./decoding.ts", import.meta.url), { type: "module" });

  constructor(
    private readonly task: Task,
    private readonly settings: Settings,
    private readonly page: { refresh(): void; say(message: string): void },
  ) {
    this.#load(this.#decode(task.frame.levels ?? task.frame.picture), (levels) => (this.#levels = levels));
    if (task.findings) {
      const heat = Object.assign(new Image(), { src: task.findings.heat });
      this.#load(
        heat.decode().then(() => createImageBitmap(heat)),
        (bitmap) => (this.#heat = bitmap),
      );
    }
  }

  get hasLevels(): boolean {
    return this.#levels !== undefined;
  }

  get heat(): ImageBitmap | undefined {
    return this.settings.findings ? this.#heat : undefined;
  }

  get marks(): Mark[] {
    const candidates = this.settings.findings ? (this.task.findings?.candidates ?? []) : [];
    return candidates.map(({ box, confidence }) => ({ kind: "find", box, text: `${Math.round(100 * confidence)}%` }));
  }

  /** What to show in place of the frame's own picture, if anything. `look` changes whenever its pixels do. */
  get picture(): { source: CanvasImageSource; look: string } | undefined {
    if (this.settings.clahe) return this.#equalised && { source: this.#equalised, look: "clahe" };
    const { level, width } = this.#window;
    if (!this.#levels || (level === 0.5 && width === 1)) return undefined;
    const size = [this.#levels.width, this.#levels.height] as const;
    const windowed = (this.#windowed ??= { canvas: new OffscreenCanvas(...size), pixels: new ImageData(...size), shows: "" });
    const look = `${level} ${width}`;
    if (windowed.shows !== look) {
      shade(this.#levels, this.#window, windowed.pixels.data);
      windowed.canvas.getContext("2d")!.putImageData(windowed.pixels, 0, 0);
      windowed.shows = look;
    }
    return { source: windowed.canvas, look };
  }

  /** To the right widens the window, and downwards darkens it. */
  drag(from: StagePoint, to: StagePoint): void {
    const { level, width } = this.#window;
    this.#set({ level: level + (width * (to.y - from.y)) / (2 * DRAG), width: width * 2 ** ((to.x - from.x) / DRAG) });
  }

  fitWindowTo(box: Box): void {
    if (this.#levels) this.#set(windowFor(this.#levels, box));
  }

  /** Bring the sliders' reach and figures up to date, and fetch what the settings now need. */
  update(): void {
    const [levels, { level, width }, [darkest, brightest, widest]] = [this.#levels, this.#window, this.#reach];
    const span = levels ? levels.white - levels.black : 0;
    for (const [name, min, max, figure] of [
      ["level", darkest, brightest, levels && levels.black + level * span],
      ["doublings", NARROWEST, widest, levels && width * span],
    ] as const) {
      const slider = part<HTMLInputElement>(`[data-setting=${name}]`);
      Object.assign(slider, { min, max, disabled: !levels });
      slider.ariaValueText = figure === undefined ? "" : String(Math.round(figure));
      setText(slider.nextElementSibling!, slider.ariaValueText);
    }
    setShown(part("[data-command=findings]"), this.task.findings !== null);
    setShown(part("#magnified"), this.task.frame.magnified);
    if (this.settings.clahe && !this.#isEqualisedAsked) {
      this.#isEqualisedAsked = true;
      this.#load(bitmapOf(this.task.frame.equalised!), (bitmap) => (this.#equalised = bitmap));
    }
  }

  close(): void {
    this.#decoder.terminate();
    for (const bitmap of [this.#equalised, this.#heat]) bitmap?.close();
  }

  get #window(): Window {
    return { level: this.settings.level, width: 2 ** this.settings.doublings };
  }

  /** The lowest and highest level, and the most doublings, that show anything of this film. */
  get #reach(): [number, number, number] {
    const levels = this.#levels;
    const darkest = Math.min(levels ? relative(levels, levels.lowest) : 0, 0);
    const brightest = Math.max(levels ? relative(levels, levels.highest) : 1, 1);
    return [darkest, brightest, Math.log2(brightest - darkest) + 1];
  }

  #set({ level, width }: Window): void {
    const [darkest, brightest, widest] = this.#reach;
    const doublings = clamp(Math.log2(width), NARROWEST, widest);
    Object.assign(this.settings, { level: clamp(level, darkest, brightest), doublings, clahe: false });
  }

  async #decode(url: string): Promise<Levels> {
    const decoded = new Promise<Levels>((resolve, reject) => {
      this.#decoder.onmessage = ({ data }) => resolve(data);
      this.#decoder.onerror = () => reject(new Error("Its levels could not be read."));
    });
    const sent = download(url).then(async (file) => this.#decoder.postMessage(await file.arrayBuffer()));
    return (await Promise.all([decoded, sent]))[0];
  }

  #load<Loaded>(loading: Promise<Loaded>, keep: (loaded: Loaded) => unknown): void {
    loading
      .then(keep, (error: Error) => this.page.say(`Part of the film's view is missing. ${error.message}`))
      .then(() => this.page.refresh());
  }
}
