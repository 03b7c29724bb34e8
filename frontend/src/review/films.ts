/** What reviewers need on radiographs, where a stone is a speck. */
import { setPressed } from "../editor/dom";
import type { Box, Size } from "../editor/geometry";

/** As a share of the film's longer side. */
const SMALL = 0.04;

/** A ring round a small shape, which would otherwise be missed while the whole film is in view. */
export function ring(shape: SVGPathElement, [left, top, right, bottom]: Box, { width, height }: Size): void {
  const [across, small] = [Math.hypot(right - left, bottom - top), SMALL * Math.max(width, height)];
  if (right <= left || across > 2 * small) return;
  const circle = document.createElementNS(shape.namespaceURI, "circle");
  const place = { cx: (left + right) / 2, cy: (top + bottom) / 2, r: (across + small) / 2 };
  for (const [name, value] of Object.entries(place)) circle.setAttribute(name, String(value));
  circle.setAttribute("stroke", shape.getAttribute("stroke")!);
  shape.after(circle);
}

/** Only the films on show are fetched, since the server makes each one when asked. */
export function equaliseWith(button: HTMLElement): void {
  const show = () => {
    for (const image of document.querySelectorAll<SVGImageElement>("image[data-equalised]")) {
      if (image.closest("[hidden]")) continue;
      image.dataset.plain ??= image.href.baseVal;
      const wanted = image.dataset[button.ariaPressed === "true" ? "equalised" : "plain"]!;
      if (image.href.baseVal !== wanted) image.href.baseVal = wanted;
    }
  };
  button.addEventListener("click", () => {
    setPressed(button, button.ariaPressed !== "true");
    show();
  });
  new MutationObserver(show).observe(document.body, { subtree: true, attributeFilter: ["hidden"] });
}
