import { type Box, isEmpty, shared } from "../geometry";
import type { Mask } from "../masks/mask";
import { insist } from "../sam";
import type { Click, Prompt, Shape } from "../shapes";
import type { Desk } from "./tool";

/** The prompt that follows from a shape and the mask for SAM to mend, or an earlier state to go back to. */
type Step = (prompt: Prompt, shape: Shape) => { prompt: Prompt; mends: Mask } | Shape;

/** Puts clicks and boxes to SAM in the order they were made, and turns each answer into an edit. */
export class Prompter {
  #queue: { number: number; click?: Click }[] = [];
  /** The shape being clicked. Once it is finished, Esc no longer takes its clicks back. */
  #inHand?: number;
  #last: Promise<void> = Promise.resolve();

  constructor(private readonly desk: Desk) {}

  get isBusy(): boolean {
    return this.#queue.length > 0;
  }

  /** The selected shape's clicks, answered or not. */
  get clicks(): Click[] {
    const { current, selected } = this.desk.drawing;
    const waiting = this.#queue.flatMap(({ number, click }) => (click && number === selected ? click : []));
    return [...(current?.prompt?.clicks ?? []), ...waiting];
  }

  /** Resolves when every click so far has its answer. */
  get settled(): Promise<void> {
    return this.#last;
  }

  addClick(click: Click): void {
    const { drawing } = this.desk;
    if (!click.includes && !drawing.current && !this.isBusy) {
      drawing.select(drawing.at(click.at));
      if (!drawing.current) return this.desk.say("There is no shape here to take from. Click inside the object first.");
    }
    this.#enqueue(
      (prompt, shape) => ({
        prompt: { ...prompt, clicks: [...prompt.clicks, click], earlier: shape },
        mends: shape.mask,
      }),
      click,
    );
  }

  addBox(box: Box): void {
    const { drawing } = this.desk;
    // A box somewhere else is round another object.
    if (drawing.current && isEmpty(shared(box, drawing.current.mask.bounds))) drawing.select(undefined);
    this.#enqueue((prompt, { mask }) => ({
      prompt: { ...prompt, start: mask, clicks: [], box, earlier: undefined },
      mends: mask,
    }));
  }

  removeClick(click: Click): void {
    const waiting = this.#queue.findIndex((turn) => turn.click === click);
    if (waiting >= 0) return void this.#queue.splice(waiting, 1);
    this.#enqueue((prompt) => {
      // Taking back the newest click gives back exactly what was there before it.
      if (prompt.clicks.at(-1) === click && prompt.earlier) return prompt.earlier;
      const clicks = prompt.clicks.filter((other) => other !== click);
      return { prompt: { ...prompt, clicks, earlier: undefined }, mends: prompt.start };
    });
  }

  /** Show SAM's next answer to the same clicks. */
  cycle(): void {
    const shape = this.desk.drawing.current;
    if (!shape?.prompt) return;
    const chosen = (shape.prompt.chosen + 1) % shape.prompt.choices.length;
    this.desk.drawing.put({ ...shape, mask: shape.prompt.choices[chosen]!, prompt: { ...shape.prompt, chosen } });
  }

  /** Drop the clicks that are waiting, and take back all of the selected shape's. */
  cancel(): void {
    const shape = this.desk.drawing.current;
    this.abandon();
    if (shape?.prompt && shape.number === this.#inHand) {
      this.desk.drawing.put({ ...shape, mask: shape.prompt.start, prompt: undefined });
    }
  }

  letGo(): void {
    this.#inHand = undefined;
  }

  abandon(): void {
    this.#queue = [];
  }

  #enqueue(step: Step, click?: Click): void {
    const [target, region] = [this.desk.drawing.begin("click"), this.desk.view.visible];
    const turn = { number: target.number, click };
    this.#queue.push(turn);
    this.#inHand = target.number;
    this.#last = this.#last
      .then(() => this.#answer(target, region, step, () => this.#queue.includes(turn)))
      .catch((error: Error) => this.desk.say(`That click was not used. ${error.message}`))
      .then(() => {
        this.#queue = this.#queue.filter((other) => other !== turn);
        this.desk.refresh();
      });
  }

  async #answer(target: Shape, region: Box, step: Step, isWanted: () => boolean): Promise<void> {
    const { drawing, frame } = this.desk;
    const found = drawing.find(target.number);
    if (!isWanted() || (!found && !target.mask.isEmpty)) return;
    const shape = found ?? target;
    const next = step(shape.prompt ?? { start: shape.mask, clicks: [], choices: [], chosen: 0 }, shape);
    if ("mask" in next) return drawing.put({ ...shape, mask: next.mask, prompt: next.prompt });
    const { prompt, mends } = next;
    const { clicks, box } = prompt;
    if (!clicks.length && !box) return drawing.put({ ...shape, mask: prompt.start, prompt: undefined });

    const masks = await insist(frame, { clicks, box, mask: mends, label: shape.label, region }, isWanted);
    if (!masks?.[0]) return;
    // Another tool got there first: ask again, so that its edit is kept.
    if (drawing.find(target.number) !== found) return this.#answer(target, region, step, isWanted);
    const choices = masks.map((mask) => this.desk.reshaped(shape, mask).mask).filter((mask) => !mask.isEmpty);
    if (choices[0]) drawing.put({ ...shape, mask: choices[0], prompt: { ...prompt, choices, chosen: 0 } });
    else if (masks[0].isEmpty) this.desk.say("SAM found nothing there. Try another spot, or drag a box.");
    else this.desk.reshape(shape, masks[0]);
  }
}
