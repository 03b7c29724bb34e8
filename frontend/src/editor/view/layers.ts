import type { Shape } from "../shapes";
import type { Workbench } from "../workbench";
import type { Layer, Layers } from "./painter";

export const FILL = 0.25;
const PREVIEW_FILL = 0.12;

/** What the stage shows for a workbench, from the bottom up. `proposed` shapes are not part of the drawing. */
export function layersOf({ drawing, settings, tool }: Workbench, proposed: readonly Shape[]): Layers {
  const layers = new Map<string, Layer>();
  const add = (key: string, shape: Shape, line: Layer["line"], opacity: number) =>
    layers.set(key, {
      mask: shape.mask,
      colour: drawing.labelOf(shape).colour,
      opacity: settings.fill ? opacity : 0,
      line,
    });
  const shown = drawing.inLayers().filter(({ number }) => !drawing.hidden.has(number));
  for (const shape of tool?.unfinished ? [...shown, tool.unfinished] : shown) {
    add(`shape ${shape.number}`, shape, shape.number === drawing.selected ? "selected" : "plain", FILL);
  }
  proposed.forEach((shape, index) => add(`proposed ${index}`, shape, "proposed", PREVIEW_FILL));
  if (tool?.preview) add("preview", { ...drawing.blank("click"), mask: tool.preview }, "proposed", PREVIEW_FILL);
  return layers;
}
