import { type Box, boxAround, distance, type FramePoint, holds, isEmpty, shared, wholeFrame } from "../geometry";
import type { Mask } from "../masks/mask";
import { closer, isAnotherStone } from "../radiographs/close-up";
import { ask, askEarly, type Question } from "../sam";
import type { Click } from "../shapes";
import type { Prompter } from "./prompter";
import { type Desk, type Mark, REACH, type Tool } from "./tool";

/** The pointer rests this long before a preview is asked for, which leaves SAM free while the hand travels. */
const PREVIEW_AFTER_MS = 30;

/** SAM's tool: a click includes or excludes, a click on a point removes it, and a drag makes a box. */
export class Clicks implements Tool {
  #pressed?: Click & { box?: Box };
  #hovering?: Click;
  #preview?: { mask: Mask; mends?: Mask };
  #timer?: number;
  #isPreviewing = false;

  constructor(
    private readonly desk: Desk,
    private readonly prompter: Prompter,
  ) {}

  get preview(): Mask | undefined {
    return this.#preview?.mends === this.desk.drawing.current?.mask ? this.#preview?.mask : undefined;
  }

  get marks(): Mark[] {
    const box = this.#pressed?.box ?? this.desk.drawing.current?.prompt?.box;
    const marks = this.prompter.clicks.map(({ at, includes }): Mark => ({
      kind: includes ? "include" : "exclude",
      at,
    }));
    return box ? [{ kind: "box", box }, ...marks] : marks;
  }

  press(at: FramePoint, takesAway: boolean): void {
    this.hover(undefined, false);
    const click = (this.#pressed = { at, includes: !takesAway });
    if (click.includes && this.#isElsewhere(at)) this.desk.drawing.select(undefined);
    if (!this.#wouldAsk(click) || this.prompter.isBusy) return;
    askEarly(this.desk.frame, closer(this.desk, this.#question(click)));
  }

  drag(path: readonly FramePoint[]): void {
    const [pressed, to] = [this.#pressed, path.at(-1)!];
    if (!pressed?.includes || (!pressed.box && this.#isNear(pressed.at, to))) return;
    pressed.box = shared(boxAround([pressed.at, to]), wholeFrame(this.desk.frame));
  }

  release(to: FramePoint): void {
    const pressed = this.#pressed;
    this.#pressed = undefined;
    if (!pressed) return;
    const { box, ...click } = pressed;
    const marked = this.#markedNear(click.at);
    if (box && !this.#isSliver(click.at, to)) {
      if (!isEmpty(box)) this.prompter.addBox(box);
    } else if (marked) this.prompter.removeClick(marked);
    else if (holds(wholeFrame(this.desk.frame), click.at)) this.prompter.addClick(click);
  }

  hover(at: FramePoint | undefined, takesAway: boolean): void {
    const click = at && { at, includes: !takesAway };
    this.#hovering = click && this.desk.settings.preview && this.#canPreview(click) ? click : undefined;
    clearTimeout(this.#timer);
    if (this.#hovering) this.#timer = window.setTimeout(() => void this.#askForPreview(), PREVIEW_AFTER_MS);
    else this.#preview = undefined;
  }

  cancel(): boolean {
    const wasPressed = this.#pressed !== undefined;
    this.#pressed = undefined;
    this.hover(undefined, false);
    return wasPressed;
  }

  /** One at a time, and never while a click waits. */
  async #askForPreview(): Promise<void> {
    const { drawing, frame } = this.desk;
    const [click, current] = [this.#hovering, drawing.current];
    if (!click || this.#isPreviewing || this.prompter.isBusy) return;
    this.#isPreviewing = true;
    // A click says why SAM cannot answer; a preview just stays away.
    const [mask] = (await ask(frame, this.#question(click)).catch(() => undefined)) ?? [];
    this.#isPreviewing = false;
    if (!this.#hovering) return;
    const shape = current ?? drawing.blank("click");
    this.#preview = mask && { mask: this.desk.reshaped(shape, mask).mask, mends: current?.mask };
    this.desk.refresh();
    if (this.#hovering !== click) await this.#askForPreview();
  }

  #wouldAsk({ at, includes }: Click): boolean {
    const { frame, drawing } = this.desk;
    return holds(wholeFrame(frame), at) && !this.#markedNear(at) && (includes || drawing.current !== undefined);
  }

  /** A close-up would have to be encoded afresh wherever the pointer rested. */
  #canPreview(click: Click): boolean {
    const question = this.#question(click);
    return this.#wouldAsk(click) && !this.#isElsewhere(click.at) && closer(this.desk, question) === question;
  }

  #isElsewhere(at: FramePoint): boolean {
    return !this.#markedNear(at) && isAnotherStone(this.desk, this.prompter.clicks, at);
  }

  #question(click: Click): Question & { region: Box } {
    const { current, label } = this.desk.drawing;
    return {
      clicks: [...this.prompter.clicks, click],
      box: current?.prompt?.box,
      mask: current?.mask,
      label: current?.label ?? label.id,
      region: this.desk.view.visible,
    };
  }

  #markedNear(at: FramePoint): Click | undefined {
    return this.prompter.clicks.findLast((click) => this.#isNear(click.at, at));
  }

  #isNear(one: FramePoint, other: FramePoint): boolean {
    return distance(one, other) * this.desk.view.scale <= REACH;
  }

  /** A pen that skids on a tap has not drawn a box. */
  #isSliver(from: FramePoint, to: FramePoint): boolean {
    return Math.min(Math.abs(to.x - from.x), Math.abs(to.y - from.y)) * this.desk.view.scale <= REACH;
  }
}
