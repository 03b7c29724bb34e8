import { copyOf, part, setPressed, setShown, setText } from "../dom";
import type { Drawing } from "../drawing";
import { sizeOf } from "../radiographs/sizes";
import type { Shape } from "../shapes";
import type { TaskFrame } from "../task";
import type { Workbench } from "../workbench";

export const nameOf = (drawing: Drawing, shape: Shape): string => `${drawing.labelOf(shape).name} ${shape.number}`;

/** The list of one frame's shapes. A row is rewritten only when what it shows has changed. */
export class ShapeList {
  readonly #list = part("#shapes");
  readonly #rows = new Map<number, { element: HTMLElement; shows: unknown[] }>();

  constructor(
    private readonly bench: Workbench,
    private readonly frame: TaskFrame,
  ) {
    this.#list.replaceChildren();
  }

  update(): void {
    const { drawing, isOpen } = this.bench;
    for (const [number, { element }] of this.#rows) {
      if (!drawing.find(number) && this.#rows.delete(number)) element.remove();
    }
    drawing.shapes.forEach((shape, place) => {
      const { number } = shape;
      const row = this.#rows.get(number) ?? this.#add(number, place);
      const shows = [
        shape,
        drawing.selected === number,
        drawing.hidden.has(number),
        drawing.locked.has(number),
        isOpen,
      ];
      if (shows.some((value, index) => value !== row.shows[index])) this.#write(row.element, shape);
      row.shows = shows;
    });
    setShown(part("#no-shapes"), this.#rows.size === 0 && isOpen);
  }

  #add(number: number, place: number) {
    const { bench, frame } = this;
    const { drawing } = bench;
    const row = { element: copyOf("#shape"), shows: [] as unknown[] };
    const on = (selector: string, type: string, act: (shape: Shape, value: string) => void) => {
      const control = part<HTMLSelectElement>(selector, row.element);
      control.addEventListener(type, () => {
        if (bench.isEditable || selector === ".hide") act(drawing.find(number)!, control.value);
        bench.refresh();
      });
    };
    on(".pick", "click", (shape) => bench.select(drawing.selected === number ? undefined : shape));
    on(".hide", "click", () => drawing.toggleHidden([number]));
    on(".lock", "click", () => drawing.toggleLock(number));
    on(".remove", "click", (shape) => drawing.remove(shape));
    on("[name=label]", "change", (shape, id) =>
      drawing.relabel(
        shape,
        drawing.labels.find((label) => label.id === Number(id))!,
      ),
    );
    on("[name=view]", "change", (shape, view) => drawing.put({ ...shape, view: view as Shape["view"] }));
    on("[name=specimen]", "change", (shape, id) => drawing.put({ ...shape, specimen: Number(id) || null }));
    for (const [name, choices] of [
      ["label", drawing.labels],
      ["specimen", frame.specimens],
    ] as const) {
      part(`[name=${name}]`, row.element).append(
        ...choices.map(({ id, name }) => new Option(name || "Unnamed", String(id))),
      );
    }
    const inherited = frame.specimens.find(({ id }) => id === frame.specimen);
    if (inherited)
      setText(part("[name=specimen] option", row.element), `As recording (${inherited.name || "unnamed"})`);
    this.#list.insertBefore(row.element, this.#list.children[place] ?? null);
    this.#rows.set(number, row);
    return row;
  }

  #write(element: HTMLElement, shape: Shape): void {
    const { drawing, isOpen } = this.bench;
    const [label, name] = [drawing.labelOf(shape), nameOf(drawing, shape)];
    const [isHidden, isLocked] = [drawing.hidden.has(shape.number), drawing.locked.has(shape.number)];
    const isSelected = drawing.selected === shape.number && isOpen;
    const button = (selector: string) => part<HTMLButtonElement>(selector, element);

    element.style.setProperty("--label", label.colour);
    setText(part(".name", element), name);
    const { radiograph, spacing } = this.frame;
    const [size, sizes] = sizeOf(shape.mask, radiograph ? spacing : null);
    setText(part(".view", element), isSelected ? sizes : shape.view);
    setText(part(".area", element), size);
    part(".area", element).title = sizes;
    for (const [selector, isOn, icon] of [
      [".hide", isHidden, isHidden ? "#unseen" : "#shown"],
      [".lock", isLocked, isLocked ? "#locked" : "#unlocked"],
    ] as const) {
      setPressed(button(selector), isOn);
      part("use", button(selector)).setAttribute("href", icon);
    }
    for (const control of [".hide", ".lock", ".remove"].map(button)) control.ariaLabel = `${control.title} ${name}`;
    button(".remove").disabled = button(".pick").disabled = isLocked || !isOpen;

    for (const [facet, applies] of [
      ["label", true],
      ["view", label.is_stone && !radiograph],
      ["specimen", label.is_stone && this.frame.specimens.length > 1],
    ] as const) {
      const select = part<HTMLSelectElement>(`[name=${facet}]`, element);
      select.value = String(shape[facet] ?? "");
      setShown(select.parentElement!, applies);
    }
    setShown(part(".facets", element), isSelected);
    const wasSelected = button(".pick").ariaPressed === "true";
    setPressed(button(".pick"), isSelected);
    if (isSelected && !wasSelected) element.scrollIntoView({ block: "nearest" });
  }
}
