import type { FramePoint, Size } from "./geometry";
import { type Edit, History } from "./history";
import { Mask } from "./masks/mask";
import type { Label, Shape } from "./shapes";

/** The shapes on one frame, and which of them the tools work on. */
export class Drawing {
  readonly history = new History();
  readonly hidden = new Set<number>();
  readonly locked = new Set<number>();
  /** The number that the next stroke or click goes to. It need not have a shape yet. */
  selected?: number;
  /** The label of the next new shape. */
  label: Label;
  #shapes: ReadonlyMap<number, Shape>;
  #lastNumber: number;

  constructor(
    readonly size: Size,
    readonly labels: readonly Label[],
    shapes: readonly Shape[],
    private readonly onEdit: () => void,
  ) {
    this.label = labels[0]!;
    this.#shapes = new Map(shapes.map((shape) => [shape.number, shape]));
    this.#lastNumber = Math.max(0, ...this.#shapes.keys());
  }

  get shapes(): Shape[] {
    return [...this.#shapes.values()].sort((a, b) => a.number - b.number);
  }

  /** From the bottom layer to the top. */
  inLayers(shapes: readonly Shape[] = this.shapes): Shape[] {
    return shapes.toSorted((a, b) => this.labelOf(a).order - this.labelOf(b).order);
  }

  get current(): Shape | undefined {
    return this.selected === undefined ? undefined : this.find(this.selected);
  }

  find(number: number): Shape | undefined {
    return this.#shapes.get(number);
  }

  labelOf(shape: Shape): Label {
    return this.labels.find(({ id }) => id === shape.label)!;
  }

  /** The label that this one's shapes lie on, if the frame has such a shape. */
  hostOf(label: Label): Label | undefined {
    const host = this.shapes.find((shape) => shape.label === label.within);
    return host && this.labelOf(host);
  }

  /** The top shape that is shown, unlocked, and passes the test. */
  top(test: (mask: Mask) => boolean): Shape | undefined {
    return this.inLayers().findLast(
      ({ number, mask }) => !this.hidden.has(number) && !this.locked.has(number) && test(mask),
    );
  }

  at(point: FramePoint): Shape | undefined {
    return this.top((mask) => mask.has(point));
  }

  select(shape: Shape | undefined): void {
    const free = shape && !this.locked.has(shape.number) ? shape : undefined;
    this.selected = free?.number;
    if (free) this.label = this.labelOf(free);
  }

  /** Finish the selected shape, so that the next one takes this label. */
  choose(label: Label): void {
    this.selected = undefined;
    this.label = label;
  }

  toggleLock(number: number): void {
    if (!this.locked.delete(number)) this.locked.add(number);
    if (this.selected === number) this.selected = undefined;
  }

  toggleHidden(numbers: readonly number[]): void {
    const show = numbers.every((number) => this.hidden.has(number));
    for (const number of numbers) this.hidden[show ? "delete" : "add"](number);
  }

  /** The selected shape, or else an empty one, which is selected from now on. */
  begin(origin: Shape["origin"]): Shape {
    this.selected ??= ++this.#lastNumber;
    return this.current ?? { ...this.blank(origin), number: this.selected };
  }

  blank(origin: Shape["origin"]): Shape {
    return {
      number: 0,
      label: this.label.id,
      mask: new Mask(this.size),
      origin,
      view: "",
      specimen: null,
    };
  }

  /** The same shapes under numbers that this frame has not used, and nor have `others`. */
  renumbered(shapes: readonly Shape[], others: readonly Shape[] = []): Shape[] {
    this.#lastNumber = Math.max(this.#lastNumber, ...others.map(({ number }) => number));
    return shapes.map((shape) => ({ ...shape, number: ++this.#lastNumber }));
  }

  /** Add or change shapes as one edit. A shape with no pixels is removed. */
  put(...shapes: Shape[]): void {
    const edit = shapes
      .map((shape) => ({
        number: shape.number,
        before: this.find(shape.number),
        after: shape.mask.isEmpty ? undefined : shape,
      }))
      .filter(({ before, after }) => before !== after);
    if (!edit.length) return;
    this.history.record(edit);
    this.#apply(edit);
  }

  remove(shape: Shape): void {
    this.put(this.#emptied(shape));
    if (this.selected === shape.number) this.selected = undefined;
  }

  /** Make these the only shapes, as one edit. */
  replaceAll(shapes: readonly Shape[]): void {
    const kept = new Set(shapes.map(({ number }) => number));
    this.selected = undefined;
    this.put(...this.shapes.filter(({ number }) => !kept.has(number)).map((shape) => this.#emptied(shape)), ...shapes);
  }

  relabel(shape: Shape, label: Label): void {
    this.put({ ...shape, label: label.id, ...(label.is_stone ? {} : { view: "", specimen: null }) });
    if (this.selected === shape.number) this.label = label;
  }

  undo(): void {
    this.#replay(this.history.undo());
  }

  redo(): void {
    this.#replay(this.history.redo());
  }

  #replay(edit: Edit | undefined): void {
    if (!edit) return;
    this.#apply(edit);
    this.select(edit.length === 1 ? edit[0]!.after : undefined);
  }

  #apply(edit: Edit): void {
    const shapes = new Map(this.#shapes);
    for (const { number, after } of edit) {
      if (after) shapes.set(number, after);
      else shapes.delete(number);
      // Nothing changes out of sight.
      this.hidden.delete(number);
      this.#lastNumber = Math.max(this.#lastNumber, number);
    }
    this.#shapes = shapes;
    this.onEdit();
  }

  #emptied(shape: Shape): Shape {
    return { ...shape, mask: new Mask(this.size) };
  }
}
