import { type Box, isEmpty, shared } from "../geometry";
import type { Mask } from "../masks/mask";
import { closer, floods } from "../radiographs/close-up";
import { insist, type Question } from "../sam";
import type { Click, Prompt, Shape } from "../shapes";
import type { Desk } from "./tool";

const MOST_MASKS = 3;

/** The prompt that follows from a shape and the mask for SAM to mend, or an earlier state to go back to. */
type Step = (prompt: Prompt, shape: Shape) => { prompt: Prompt; mends: Mask } | Shape;

interface Turn {
  readonly number: number;
  readonly click?: Click;
}

/** Puts clicks and boxes to SAM in the order they were made, and turns each answer into an edit. */
export class Prompter {
  #queue: Turn[] = [];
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
    const { drawing } = this.desk;
    const number = drawing.selected!;
    this.#inTurn({ number }, async (isWanted) => {
      const shape = drawing.find(number);
      if (!shape?.prompt) return;
      const { question } = shape.prompt;
      const choices = question
        ? await this.#choices({ ...shape, mask: question.mask! }, question, isWanted)
        : shape.prompt.choices;
      if (!choices || drawing.find(number) !== shape) return;
      if (choices.length < 2) return this.desk.say("SAM has no other mask for these clicks.");
      const chosen = (shape.prompt.chosen + 1) % choices.length;
      const prompt = { ...shape.prompt, question: undefined, choices, chosen };
      drawing.put({ ...shape, mask: choices[chosen]!, prompt });
    });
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
    this.#inHand = target.number;
    this.#inTurn({ number: target.number, click }, (isWanted) => this.#answer(target, region, step, isWanted));
  }

  #inTurn(turn: Turn, act: (isWanted: () => boolean) => Promise<void>): void {
    this.#queue.push(turn);
    this.#last = this.#last
      .then(() => act(() => this.#queue.includes(turn)))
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

    const question = closer(this.desk, { clicks, box, mask: mends, label: shape.label, region });
    const [first] = (await insist(frame, question, isWanted)) ?? [];
    if (!first) return;
    const best = this.desk.reshaped(shape, first).mask;
    const isPoor = best.isEmpty || floods(this.desk, question, best);
    const choices = isPoor ? await this.#choices(shape, question, isWanted) : [best];
    if (!choices) return;
    // Another tool got there first: ask again, so that its edit is kept.
    if (drawing.find(target.number) !== found) return this.#answer(target, region, step, isWanted);
    if (choices[0]) drawing.put({ ...shape, mask: choices[0], prompt: { ...prompt, question, choices, chosen: 0 } });
    else if (first.isEmpty) this.desk.say("SAM found nothing there. Try another spot, or drag a box.");
    else this.desk.reshape(shape, first);
  }

  /** All that SAM has to offer for a shape. */
  async #choices(shape: Shape, question: Question, isWanted: () => boolean): Promise<Mask[] | undefined> {
    const masks = await insist(this.desk.frame, { ...question, most: MOST_MASKS }, isWanted);
    const rank = (mask: Mask) => Number(floods(this.desk, question, mask));
    const choices = masks?.map((mask) => this.desk.reshaped(shape, mask).mask).filter((mask) => !mask.isEmpty);
    return choices?.toSorted((one, other) => rank(one) - rank(other));
  }
}
