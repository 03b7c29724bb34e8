import { commandsOf } from "./commands";
import { answerTo, counted, part, setShown, setText } from "./dom";
import { CorrectionFlow } from "./flows/correction";
import type { Flow } from "./flows/flow";
import { PracticeFlow } from "./flows/practice";
import { QueueFlow } from "./flows/queue";
import { post, Unreachable } from "./http";
import { type Command, Keys } from "./keys";
import { type Listener, Page } from "./page";
import { Filmstrip } from "./panels/filmstrip";
import { Player } from "./panels/player";
import { askReason } from "./panels/questions";
import { writeShape } from "./shapes";
import { hasNeighbours, isOpen, type Task, TRACED } from "./task";

const TRY_AGAIN_MS = 2000;
const MOST_CARRIED = 16;

interface Press {
  readonly command: Command;
  readonly key?: string;
  /** The tracing that was on show. */
  readonly tracing?: number;
}

/** Joins the page to a flow of frames, and does what takes a frame away or brings another. */
export class Editor implements Listener {
  readonly page = new Page(this);
  readonly flow = flowFor(this.page);
  /** Only the queue's tracers move about a recording. */
  readonly queue = this.flow instanceof QueueFlow ? this.flow : undefined;
  readonly #film = new Filmstrip((frame) => void this.run(() => this.exchange(() => this.queue!.open(frame))));
  readonly #player = new Player();
  readonly #keys = new Keys(commandsOf(this), (command, key) =>
    this.#press({ command, key, tracing: this.page.task?.id }),
  );
  /** Keys that were pressed during an exchange. */
  #early: Press[] = [];

  async start(): Promise<void> {
    addEventListener("beforeunload", (event) => {
      this.page.bench?.finishGesture();
      if (this.flow.hasUnsent) event.preventDefault();
    });
    // A page that the browser kept for its Back button has given its leases up.
    addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
    await this.#begin();
  }

  async #begin(): Promise<void> {
    try {
      await this.flow.start();
    } catch (error) {
      if (this.flow.hasUnsent) return this.page.say((error as Error).message);
      this.page.showNothing(error as Error);
      if (error instanceof Unreachable) setTimeout(() => void this.#begin(), TRY_AGAIN_MS);
    }
  }

  opened({ frame, state }: Task): void {
    if (!this.queue) return;
    const { suggestions } = this.page;
    void this.run(() => this.#film.show(frame));
    if (hasNeighbours(frame) && isOpen(state))
      void this.run(() => suggestions!.watch(() => this.page.suggestions === suggestions));
  }

  edited(): void {
    this.flow.edited();
    this.page.refresh();
  }

  updated(): void {
    this.#keys.update();
    if (!this.page.task) return;
    const { kind, text } = this.flow.saveState;
    part("#saving").dataset.state = kind;
    setText(part("#saving span"), text);
    setShown(part("#saving a"), kind === "signed-out");
    setText(part("#submit-name"), this.#submitAccepts ? "Accept and submit" : this.flow.finishing);
    setShown(part("[data-command=takeBack]"), this.canTakeBack);
    this.#film.markSuggested(this.queue?.carried ?? []);
  }

  get canTakeBack(): boolean {
    return this.queue !== undefined && this.page.task?.state === "submitted" && !this.page.isBusy;
  }

  /** Do something for the person, and tell them if it fails. */
  async run(action: () => unknown): Promise<void> {
    const done = (async () => action())();
    this.page.refresh();
    await done.catch((error: Error) => this.page.say(error.message));
    this.page.refresh();
  }

  /** Hold the frame still, with every click answered, while it is handed over or another is fetched. */
  async exchange(action: () => Promise<unknown>): Promise<void> {
    const { page } = this;
    if (page.isBusy) return;
    page.say("");
    page.bench?.finishGesture();
    page.isBusy = true;
    this.#early = [];
    try {
      await page.bench?.prompter.settled;
      await action();
    } finally {
      page.isBusy = false;
    }
    if (document.querySelector("dialog[open]")) return;
    for (const press of this.#early.splice(0)) this.#press(press);
  }

  #press(press: Press): void {
    const { command, key, tracing } = press;
    if (this.page.isBusy && command.isPossible) return void this.#early.push(press);
    const isMeantForThis = command.outlastsFrame || tracing === this.page.task?.id;
    if (isMeantForThis && (command.isPossible?.() ?? true)) void this.run(() => command.run(key));
  }

  submit(): Promise<void> {
    const { page } = this;
    return this.exchange(async () => {
      if (this.#submitAccepts) this.acceptSuggestions();
      if (page.bench!.drawing.shapes.length || !page.isOpen) return this.flow.finish(TRACED);
      throw new Error("Nothing is traced yet. If the frame holds nothing, choose “Nothing here”.");
    });
  }

  markEmpty(): Promise<void> {
    return this.exchange(async () => {
      const isModels = this.page.bench!.drawing.shapes.every(({ origin }) => origin === "model");
      if (isModels || (await answerTo(part("#discard"))))
        await this.flow.finish({ outcome: "empty", unusable_reason: "" });
    });
  }

  markUnusable(): Promise<void> {
    return this.exchange(async () => {
      const unusable_reason = await askReason();
      if (unusable_reason) await this.flow.finish({ outcome: "unusable", unusable_reason });
    });
  }

  step(direction: 1 | -1): Promise<void> {
    return this.exchange(async () => {
      if (!hasNeighbours(this.page.task!.frame)) throw new Error("This is a still picture. Submit or skip it to move on.");
      if (await this.queue!.openAny(this.#film.beside(direction))) return;
      throw new Error(`No ${direction > 0 ? "later" : "earlier"} frame of this recording is free to trace.`);
    });
  }

  play(): Promise<void> {
    return this.exchange(async () => {
      const { recording, time_ms } = this.page.task!.frame;
      const chosen = await this.#player.choose(recording, time_ms);
      if (chosen === undefined) return;
      const { id } = await post<{ id: number }>(`/api/recordings/${recording}/frames/`, { time_ms: chosen });
      await this.queue!.open(id);
    });
  }

  carry(direction: "forward" | "backward"): Promise<void> {
    return this.exchange(async () => {
      const { frame, drawing } = this.page.bench!;
      const shapes = drawing.shapes.filter(({ number }) => !drawing.hidden.has(number)).map(writeShape);
      if (!shapes.length) throw new Error("Trace something first, then carry it to the neighbouring frames.");
      if (shapes.length > MOST_CARRIED)
        throw new Error(`At most ${MOST_CARRIED} shapes are carried at once. Hide the others.`);
      const { frames } = await post<{ frames: number[] }>(`/api/frames/${frame.id}/propagations/`, {
        shapes,
        direction,
      });
      this.queue!.carried = [...new Set([...frames, ...this.queue!.carried])];
      this.page.say(
        `Carrying ${counted(shapes.length, "shape")} to ${counted(frames.length, "frame")}, which open when you submit.`,
      );
    });
  }

  acceptSuggestions(): void {
    this.page.suggestions!.accept(this.#isAsOpened);
  }

  /** Whether the drawing is empty, or the model's pre-fill untouched. */
  get #isAsOpened(): boolean {
    return this.queue?.isTouched === false;
  }

  get #submitAccepts(): boolean {
    return this.#isAsOpened && Boolean(this.page.suggestions?.shapes.length);
  }
}

function flowFor(page: Page): Flow {
  const { user, study, wayOut, corrects, practice, first } = page.root.dataset;
  if (corrects) return new CorrectionFlow(page, `${user}:${study}:corrections`, Number(corrects), wayOut!);
  if (practice !== undefined) return new PracticeFlow(page, `${user}:${study}:practice`, study!);
  return new QueueFlow(page, `${user}:${study}:tracings`, study!, Number(first) || undefined);
}
