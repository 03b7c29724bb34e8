import { part } from "../dom";
import type { Page } from "../page";
import type { Shape } from "../shapes";
import { FILL } from "../view/layers";
import { type Layer, Painter, paintPicture } from "../view/painter";
import { Viewport } from "../view/viewport";

/** Paint two versions of the open frame side by side, in a dialog that is already open. */
export function showVersions(dialog: HTMLElement, page: Page, ...versions: (readonly Shape[])[]): void {
  const { drawing } = page.bench!;
  const { frame } = page.task!;
  dialog.querySelectorAll("figure").forEach((figure, index) => {
    const [below, above] = [".picture", ".masks"].map((selector) => part<HTMLCanvasElement>(selector, figure));
    const view = Viewport.fitting({ width: below.clientWidth, height: below.clientHeight }, frame, frame.crop);
    const layers = drawing
      .inLayers(versions[index])
      .map((shape): [string, Layer] => [
        String(shape.number),
        { mask: shape.mask, colour: drawing.labelOf(shape).colour, opacity: FILL, line: "plain" },
      ]);
    paintPicture(below, view, page.stage.picture!);
    new Painter(above).paint(view, new Map(layers));
  });
}
