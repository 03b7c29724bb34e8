import { type FramePoint, framePoint } from "../geometry";
import type { Mark } from "../tools/tool";
import type { Viewport } from "./viewport";

const SIGNS = { include: "M-3 0h6M0-3v6", exclude: "M-3 0h6" };

export function paintMarks(svg: SVGElement, view: Viewport, marks: readonly Mark[]): void {
  if (marks.length || svg.firstChild)
    svg.replaceChildren(...marks.map((mark) => node("g", { class: mark.kind }, ...parts(mark, view))));
}

function parts(mark: Mark, view: Viewport): SVGElement[] {
  const placed = (at: FramePoint) => {
    const { x, y } = view.toStage(at);
    return { transform: `translate(${x} ${y})` };
  };
  // A dark line under a light one shows on any tissue.
  const doubled = (name: string, attributes: object) => [
    node(name, { ...attributes, class: "under" }),
    node(name, attributes),
  ];
  const line = (name: string, through: readonly FramePoint[]) =>
    doubled(name, {
      points: through
        .map((at) => view.toStage(at))
        .map(({ x, y }) => `${x},${y}`)
        .join(" "),
    });

  switch (mark.kind) {
    case "include":
    case "exclude":
      return [
        node("circle", { ...placed(mark.at), r: 6.5 }),
        node("path", { ...placed(mark.at), d: SIGNS[mark.kind] }),
      ];
    case "corner":
      return [node("circle", { ...placed(mark.at), r: 3.5 })];
    case "pin":
      return [
        node("path", { ...placed(mark.at), d: "M0 0-9-14a11 11 0 1 1 18 0z" }),
        node("text", { ...placed(mark.at), y: -16 }, mark.text),
      ];
    case "ring":
      return doubled("circle", { ...placed(mark.at), r: mark.radius * view.scale });
    case "find": {
      // Well clear of the stone, so that its edge can be judged and a speck is still noticed.
      const [left, top, right, bottom] = mark.box;
      const centre = placed(framePoint((left + right) / 2, (top + bottom) / 2));
      const r = (Math.hypot(right - left, bottom - top) / 2) * view.scale + 8;
      return [...doubled("circle", { ...centre, r }), node("text", { ...centre, y: -r - 5 }, mark.text)];
    }
    case "line":
      return line("polyline", mark.through);
    case "box": {
      const [left, top, right, bottom] = mark.box;
      return line("polygon", [
        framePoint(left, top),
        framePoint(right, top),
        framePoint(right, bottom),
        framePoint(left, bottom),
      ]);
    }
  }
}

function node(name: string, attributes: object, ...children: (Node | string)[]): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  made.append(...children);
  return made;
}
