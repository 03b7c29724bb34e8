import { setPressed } from "../editor/dom";
import type { Size } from "../editor/geometry";
import { outline } from "../editor/masks/outline";
import { decode } from "../editor/masks/rle";
import { ring } from "./films";

export function frameSize(picture: SVGSVGElement): Size {
  return { width: Number(picture.dataset.width), height: Number(picture.dataset.height) };
}

/** The server sends masks as it stores them, so a page of overlays costs it no image work. */
export function drawOverlays(within: ParentNode): void {
  for (const path of within.querySelectorAll<SVGPathElement>("path[data-mask]")) {
    const mask = decode(path.dataset.mask!, frameSize(path.ownerSVGElement!));
    const loops = outline(mask);
    if (path.matches("[data-rings] > [stroke]")) ring(path, mask.bounds, mask.size);
    path.setAttribute("d", loops.map((loop) => `M${loop.map(({ x, y }) => `${x} ${y}`).join(" ")}Z`).join(""));
  }
}

export function hideOverlaysWith(button: HTMLElement): void {
  button.addEventListener("click", () => setPressed(button, document.body.classList.toggle("bare")));
}
