import { type Box, framePoint, grow, isEmpty, join, shared } from "../geometry";
import type { Mask } from "../masks/mask";
import { outline } from "../masks/outline";
import type { Viewport } from "./viewport";

/** One mask as it should look. */
export interface Layer {
  readonly mask: Mask;
  readonly colour: string;
  readonly opacity: number;
  readonly line: "plain" | "selected" | "proposed";
}

export type Layers = ReadonlyMap<string, Layer>;

const LINE_WIDTH = { plain: 1.5, selected: 2, proposed: 1.5 };
/** From this scale on, a frame pixel is shown as a square, so that the tracer sees what the mask is made of. */
const SHOW_PIXELS_FROM = 6;

const paths = new WeakMap<Mask, Path2D>();

export function paintPicture(canvas: HTMLCanvasElement, view: Viewport, picture: CanvasImageSource, over?: ImageBitmap): void {
  const context = begin(canvas, view);
  context.imageSmoothingEnabled = view.scale < SHOW_PIXELS_FROM;
  context.drawImage(picture, 0, 0);
  context.imageSmoothingEnabled = true;
  if (over) context.drawImage(over, 0, 0, view.frame.width, view.frame.height);
}

/** Paints masks on a canvas, touching only what differs from the last call. */
export class Painter {
  #view?: Viewport;
  #layers: Layers = new Map();

  constructor(private readonly canvas: HTMLCanvasElement) {}

  paint(view: Viewport, layers: Layers): void {
    const reach = (LINE_WIDTH.selected + 1) / view.scale;
    const isNewView = view !== this.#view;
    const changed = isNewView ? view.visible : changes(this.#layers, layers);
    [this.#view, this.#layers] = [view, layers];
    if (!isNewView && isEmpty(changed)) return;

    const context = isNewView ? begin(this.canvas, view) : this.canvas.getContext("2d")!;
    const stale = grow(changed, reach);
    context.save();
    if (!isNewView) clearOnly(context, stale);
    for (const layer of layers.values()) {
      if (!isEmpty(shared(grow(layer.mask.bounds, 2 * reach), stale))) draw(context, view, layer);
    }
    context.restore();
  }
}

/** Size and clear a canvas, and let it be drawn on in frame pixels. */
function begin(canvas: HTMLCanvasElement, view: Viewport): CanvasRenderingContext2D {
  const [width, height] = [view.stage.width, view.stage.height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d")!;
  context.reset();
  context.scale(canvas.width / view.stage.width, canvas.height / view.stage.height);
  context.transform(view.scale, 0, 0, view.scale, view.origin.x, view.origin.y);
  return context;
}

/** Clear and clip to whole device pixels, since a clip through a pixel would leave a seam. */
function clearOnly(context: CanvasRenderingContext2D, box: Box): void {
  const toDevice = context.getTransform();
  const from = toDevice.transformPoint(framePoint(box[0], box[1]));
  const to = toDevice.transformPoint(framePoint(box[2], box[3]));
  const [left, top] = [Math.floor(from.x), Math.floor(from.y)];
  const area = [left, top, Math.ceil(to.x) - left, Math.ceil(to.y) - top] as const;
  context.resetTransform();
  context.beginPath();
  context.rect(...area);
  context.clip();
  context.clearRect(...area);
  context.setTransform(toDevice);
}

function changes(before: Layers, after: Layers): Box {
  let changed: Box = [0, 0, 0, 0];
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    const [was, is] = [before.get(key), after.get(key)];
    if (was && is && was.colour === is.colour && was.opacity === is.opacity && was.line === is.line) {
      if (was.mask === is.mask) continue;
      // Dashes shift all along an outline when any part of it changes.
      if (is.line !== "proposed") {
        changed = join(changed, was.mask.difference(is.mask).bounds);
        continue;
      }
    }
    for (const layer of [was, is]) if (layer) changed = join(changed, layer.mask.bounds);
  }
  return changed;
}

function draw(context: CanvasRenderingContext2D, view: Viewport, { mask, colour, opacity, line }: Layer): void {
  const path = pathOf(mask);
  context.fillStyle = colour;
  context.globalAlpha = opacity;
  if (opacity) context.fill(path);
  context.globalAlpha = 1;
  context.strokeStyle = line === "selected" ? "white" : colour;
  context.lineWidth = LINE_WIDTH[line] / view.scale;
  context.lineJoin = "bevel";
  context.setLineDash(line === "proposed" ? [6 / view.scale, 5 / view.scale] : []);
  context.stroke(path);
}

function pathOf(mask: Mask): Path2D {
  let path = paths.get(mask);
  if (!path) {
    path = new Path2D();
    for (const loop of outline(mask)) {
      const last = loop.at(-1)!;
      path.moveTo(last.x, last.y);
      for (const { x, y } of loop) path.lineTo(x, y);
    }
    paths.set(mask, path);
  }
  return path;
}
