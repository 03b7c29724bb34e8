import { counted } from "./dom";
import { get, pause, request } from "./http";
import { readShape, type Shape, type ShapeJson } from "./shapes";
import type { Workbench } from "./workbench";

const LOOK_AGAIN_MS = 400;

/** Shapes that SAM's tracker carried to a frame. They are no part of its drawing until accepted. */
export class Suggestions {
  shapes: readonly Shape[] = [];
  isPending = false;

  constructor(private readonly bench: Workbench) {}

  /** What to tell the tracer, if anything. */
  get offer(): string {
    if (this.shapes.length) return `${counted(this.shapes.length, "shape")} carried from a neighbouring frame`;
    return this.isPending ? "Carrying shapes to this frame…" : "";
  }

  async watch(isWanted: () => boolean): Promise<void> {
    do {
      const { pending, failure, shapes } = await get<{ pending: boolean; failure: string; shapes: ShapeJson[] }>(
        this.#url,
      );
      if (!isWanted()) return;
      this.shapes = shapes.map((shape) => readShape(shape, this.bench.frame));
      this.isPending = pending && !shapes.length;
      if (failure) this.bench.say(failure);
      this.bench.refresh();
      if (this.isPending) await pause(LOOK_AGAIN_MS);
    } while (this.isPending);
  }

  /** They replace a pre-fill that is still as the model left it, and join whatever the tracer has drawn. */
  accept(replacing: boolean): void {
    const { drawing } = this.bench;
    const shapes = drawing.renumbered(this.shapes);
    if (replacing) drawing.replaceAll(shapes);
    else drawing.put(...shapes);
    drawing.select(shapes.length === 1 ? shapes[0] : undefined);
    this.dismiss();
  }

  dismiss(): void {
    this.shapes = [];
    this.isPending = false;
    // At worst they are offered again.
    request("DELETE", this.#url).catch(() => {});
  }

  get #url(): string {
    return `/api/frames/${this.bench.frame.id}/suggestions/`;
  }
}
