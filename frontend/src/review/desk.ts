import { part, setShown, setText } from "../editor/dom";
import { post, Refused } from "../editor/http";
import { type Card, Cards } from "./cards";
import { ReturnForm } from "./returning";

const AHEAD = 4;
const ZOOM_STEP = 1.5;

interface Decision {
  /** Absent for a decision made before this page was loaded. */
  readonly card?: Card;
  /** The review's id, or nothing if the server did not take it. */
  readonly id: Promise<number | undefined>;
}

/** Review, one frame at a time. The next frame shows at once, and a decision that fails brings its frame back. */
export class Desk {
  readonly #cards: Cards;
  readonly #form: ReturnForm;
  readonly #decisions: Decision[] = [];
  #index = 0;
  #unanswered = 0;

  constructor(private readonly root: HTMLElement) {
    this.#form = new ReturnForm(part("#return"), (version, remark) => this.#decide(version, "return", remark, "Returned"));
    this.#cards = new Cards(part("#cards"), root.dataset.cards!, (picture, at) => this.#form.pin(picture, at));
    if (root.dataset.lastReview) this.#decisions.push({ id: Promise.resolve(Number(root.dataset.lastReview)) });

    const commands: Record<string, (control: HTMLElement) => unknown> = {
      "[data-approve]": (control) => this.#decide(control.closest(".version")!, "approve", {}, "Approved"),
      "[data-return]": (control) => this.#form.open(control.closest(".version")!),
      "#undo": () => this.#undo(),
      "#next": () => this.#step(1),
      "#previous": () => this.#step(-1),
      "#closer": () => this.#card?.zoom.by(ZOOM_STEP),
      "#further": () => this.#card?.zoom.by(1 / ZOOM_STEP),
      "#visit": () => this.#card?.zoom.visit(),
      "#fit": () => this.#card?.zoom.fit(),
    };
    root.addEventListener("click", (event) => {
      for (const [selector, command] of Object.entries(commands)) {
        const control = (event.target as Element).closest<HTMLElement>(selector);
        // The second half of a double click would land on the next frame.
        if (control && !(event.detail > 1 && control.matches("[data-approve]"))) command(control);
      }
    });
    addEventListener("beforeunload", (event) => this.#unanswered && event.preventDefault());
    this.#show(0);
  }

  get #card(): Card | undefined {
    return this.#cards.all[this.#index];
  }

  #show(index: number): void {
    this.#form.close();
    this.#index = index;
    this.#refresh();
  }

  #refresh(): void {
    const { all, isComplete } = this.#cards;
    for (const card of all) setShown(card.element, card === this.#card);
    setShown(part("#end"), isComplete && !this.#card);
    const left = Number(this.root.dataset.count) - all.filter((card) => card.isDecided).length;
    setText(part("#left"), `${Math.max(left, 0).toLocaleString()} to review`);
    part<HTMLButtonElement>("#undo").disabled = !this.#decisions.length;
    if (isComplete || all.length - this.#index > AHEAD) return;
    this.#cards.fetchMore().then(
      () => this.#refresh(),
      (error: Error) => this.#complain(`No more frames could be fetched. ${error.message}`),
    );
  }

  #step(direction: 1 | -1): void {
    const { all } = this.#cards;
    let index = this.#index + direction;
    while (all[index]?.isDecided) index += direction;
    if (index >= 0) this.#show(Math.min(index, all.length));
  }

  #decide(version: HTMLElement, action: string, body: object, done: string): void {
    const card = this.#card!;
    if (!card.isReady) return;
    card.isDecided = true;
    this.#unanswered++;
    this.#complain("");
    const id = post<{ id: number }>(`/api/revisions/${version.dataset.revision}/${action}/`, body)
      .then((review) => {
        setText(part("#said"), `${done} ${card.name}.`);
        return review.id;
      })
      .catch((error: Error) => {
        this.#complain(`Your decision on ${card.name} was not recorded. ${error.message}`);
        // Trying again cannot help with a frame that somebody else has changed.
        if (error instanceof Refused) return undefined;
        card.hesitate();
        this.#bringBack(card);
        return undefined;
      })
      .finally(() => this.#unanswered--);
    this.#decisions.push({ card, id });
    this.#step(1);
  }

  async #undo(): Promise<void> {
    const decision = this.#decisions.pop();
    const id = await decision?.id;
    if (!decision || !id) return this.#refresh();
    try {
      await post(`/api/reviews/${id}/undo/`);
    } catch (error) {
      if (!(error instanceof Refused)) this.#decisions.push(decision);
      this.#complain(`That could not be undone. ${(error as Error).message}`);
      return this.#refresh();
    }
    if (!decision.card) return location.reload();
    setText(part("#said"), `Undid your decision on ${decision.card.name}.`);
    this.#bringBack(decision.card);
  }

  #bringBack(card: Card): void {
    card.isDecided = false;
    this.#show(this.#cards.all.indexOf(card));
  }

  #complain(text: string): void {
    setText(part("#trouble"), text);
    setShown(part("#trouble"), Boolean(text));
  }
}
