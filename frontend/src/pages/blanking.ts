// Drawing the scope's field and the blanking boxes over an original.
import { copyOf, part } from "../editor/dom";
import { clamp } from "../editor/geometry";

type Point = [x: number, y: number];
type Box = [left: number, top: number, right: number, bottom: number];

const ROUND_POINTS = 36;
const LEAST_DRAG = 3;
const sheet = part<SVGSVGElement>("#sheet");
const form = part<HTMLFormElement>("#blanking");
const stored = part<HTMLInputElement>("[name=blanking]", form);
const { width, height } = sheet.viewBox.baseVal;
const blanking: { outline: Point[] | null; boxes: Box[] } = JSON.parse(stored.value);

function draw(): void {
  stored.value = JSON.stringify(blanking);
  const radius = 5 / sheet.getScreenCTM()!.a;
  const { outline, boxes } = blanking;
  const shapes = [
    ...(outline ? [element("path", { d: `M0 0H${width}V${height}H0ZM${outline.join("L")}Z` })] : []),
    ...boxes.map(([x, y, right, bottom]) => element("rect", { x, y, width: Math.max(right - x, 0), height: Math.max(bottom - y, 0) })),
    ...(outline ?? []).map(([cx, cy], index) => element("circle", { cx, cy, r: radius, "data-index": index })),
  ];
  part("g", sheet).replaceChildren(...shapes);
}

function element(name: string, attributes: Record<string, string | number>): Element {
  const made = document.createElementNS(sheet.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  return made;
}

function listBoxes(): void {
  const rows = blanking.boxes.map((box, index) => {
    const row = copyOf("#box");
    row.querySelectorAll("input").forEach((input, side) => {
      input.valueAsNumber = box[side]!;
      input.addEventListener("input", () => {
        box[side] = input.valueAsNumber || 0;
        draw();
      });
    });
    part("button", row).addEventListener("click", () => {
      blanking.boxes.splice(index, 1);
      listBoxes();
    });
    return row;
  });
  part("#boxes").replaceChildren(...rows);
  draw();
}

const inside = ([x, y]: Point): Point => [clamp(Math.round(x), 0, width), clamp(Math.round(y), 0, height)];

function pointOf(event: PointerEvent): Point {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(sheet.getScreenCTM()!.inverse());
  return [x, y];
}

/** A round field may overhang the picture, as many do at the top and bottom. */
function fieldIn([left, top, right, bottom]: Box, isRound: boolean): Point[] {
  const corners: Point[] = [[left, top], [right, top], [right, bottom], [left, bottom]];
  const rim = Array.from({ length: ROUND_POINTS }, (_, step): Point => {
    const angle = (2 * Math.PI * step) / ROUND_POINTS;
    return [(left + right + (right - left) * Math.cos(angle)) / 2, (top + bottom + (bottom - top) * Math.sin(angle)) / 2];
  });
  return (isRound ? rim : corners).map(inside);
}

sheet.addEventListener("pointerdown", (down) => {
  if (down.button !== 0) return;
  const [x, y] = pointOf(down);
  const [handle, tool] = [(down.target as SVGElement).dataset.index, new FormData(form).get("tool")];
  const earlier = [...blanking.boxes];
  sheet.setPointerCapture(down.pointerId);
  sheet.onpointermove = (move) => {
    const to = pointOf(move);
    const box: Box = [Math.min(x, to[0]), Math.min(y, to[1]), Math.max(x, to[0]), Math.max(y, to[1])];
    const clipped: Box = [...inside([box[0], box[1]]), ...inside([box[2], box[3]])];
    if (handle) blanking.outline![Number(handle)] = inside(to);
    else if (Math.min(clipped[2] - clipped[0], clipped[3] - clipped[1]) < LEAST_DRAG) return;
    else if (tool === "box") blanking.boxes = [...earlier, clipped];
    else blanking.outline = fieldIn(box, tool === "round");
    draw();
  };
});

sheet.addEventListener("lostpointercapture", () => {
  sheet.onpointermove = null;
  listBoxes();
});

for (const button of form.querySelectorAll<HTMLElement>("[data-field]")) {
  button.addEventListener("click", () => {
    blanking.outline = button.dataset.field === "found" ? JSON.parse(part("#found").textContent) : null;
    draw();
  });
}

part("#add-box").addEventListener("click", () => {
  blanking.boxes.push([0, 0, Math.ceil(width / 4), Math.ceil(height / 10)]);
  listBoxes();
});

document.querySelector<HTMLInputElement>("#moment")?.addEventListener("change", ({ target }) => {
  const { href } = part<SVGImageElement>("image", sheet);
  href.baseVal = href.baseVal.replace(/\d+$/, (target as HTMLInputElement).value);
});

listBoxes();
