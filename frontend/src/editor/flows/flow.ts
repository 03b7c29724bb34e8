import { get, pause, post, unlessRefused } from "../http";
import type { Page } from "../page";
import { chooseVersion } from "../panels/conflict";
import { Outbox } from "../saving/outbox";
import { recover } from "../saving/recovery";
import { type Conflict, Saver } from "../saving/saver";
import { type SaveState, saveState } from "../saving/state";
import { writeShape } from "../shapes";
import { type Content, isOpen, load, type Loaded, type Task, TRACED, type Verdict } from "../task";

const WAIT_FOR_SERVER_MS = 200;

/** A run of frames, each saved edit by edit. Subclasses say where the frames come from and where they go. */
export abstract class Flow {
  protected saver?: Saver;
  readonly #outbox: Outbox;
  #choosing?: Promise<void>;

  constructor(
    protected readonly page: Page,
    outboxName: string,
  ) {
    this.#outbox = new Outbox(outboxName, localStorage);
    addEventListener("online", () => void this.saver?.flush());
    document.addEventListener("visibilitychange", () => void this.saver?.flush());
  }

  protected abstract first(): Promise<void>;

  /** Leave a frame that is submitted or skipped. */
  protected abstract moveOn(): Promise<void>;

  get saveState(): SaveState {
    return this.saver ? saveState(this.saver) : { kind: "saved", text: "" };
  }

  get hasUnsent(): boolean {
    return this.saver?.isSaved === false;
  }

  /** Whether the tracer has changed what they were given, now or earlier. */
  get isTouched(): boolean {
    return this.saver?.isTouched ?? false;
  }

  /** The words on the main button. */
  get finishing(): string {
    const { state, prefill } = this.page.task!;
    if (!isOpen(state)) return "Next frame";
    return prefill.length && !this.isTouched ? "Accept and submit" : "Submit";
  }

  async start(): Promise<void> {
    for await (const { tracing, conflict, forget } of recover(this.#outbox, (message) => this.page.say(message))) {
      const task = await unlessRefused(this.read(tracing));
      if (task) {
        this.show(await load({ ...task, revision: conflict.yours }));
        await this.#choose(conflict);
      } else this.page.say("Edits from an earlier visit came too late, and are kept in their frame's history.");
      forget();
      await this.save();
    }
    await this.first();
  }

  edited(): void {
    this.saver!.add(this.content(TRACED));
  }

  async finish(verdict: Verdict): Promise<void> {
    const saver = this.saver!;
    if (isOpen(this.page.task!.state)) {
      saver.add(this.content(verdict), true);
      await saver.flush();
      // The saver keeps trying while the network or the sign-in is missing.
      while (saver.isSubmitting && !saver.conflict) await pause(WAIT_FOR_SERVER_MS);
      if (saver.failure) throw saver.failure;
      if (!saver.hasSubmitted) return;
      this.page.task = { ...this.page.task!, state: "submitted" };
    }
    await this.moveOn();
  }

  async skip(): Promise<void> {
    await this.save();
    if (isOpen(this.page.task!.state)) await post(`/api/tracings/${this.page.task!.id}/skip/`);
    await this.moveOn();
  }

  /** Open a submitted tracing for editing again. */
  async takeBack(): Promise<void> {
    const { id } = this.page.task!;
    await post(`/api/tracings/${id}/take-back/`);
    this.show(await load(await this.read(id)));
  }

  protected address(tracing: number): string {
    return `/api/tracings/${tracing}/`;
  }

  protected read(tracing: number): Promise<Task> {
    return get(`${this.address(tracing)}task/`);
  }

  protected content(verdict: Verdict): Content {
    const { shapes, labels } = this.page.bench!.drawing;
    const kept = verdict.outcome === "traced" ? shapes.map(writeShape) : [];
    return { ...verdict, shapes: kept, complete_labels: labels.map(({ id }) => id) };
  }

  protected show(loaded: Loaded | undefined): void {
    this.saver = undefined;
    if (!loaded) return this.page.showNothing();
    const { task } = loaded;
    const { effort } = this.page.show(loaded, task.revision?.shapes ?? task.prefill);
    const target = { tracing: task.id, url: `${this.address(task.id)}revisions/` };
    const saver = new Saver(target, task.revision?.id ?? null, this.#outbox, effort, () => {
      if (saver.conflict) this.#choosing ??= this.#choose(saver.conflict).finally(() => (this.#choosing = undefined));
      this.page.refresh();
    });
    this.saver = saver;
  }

  /** A frame is left only once the server has it. */
  protected async save(): Promise<void> {
    if (this.saver && !(await this.saver.flush())) throw new Error("This frame stays open until its edits are saved.");
  }

  async #choose(conflict: Conflict): Promise<void> {
    const { page } = this;
    const { id } = page.task!;
    const bench = page.bench!;
    bench.prompter.abandon();
    bench.tool?.cancel();
    const isSubmitted = conflict.state === "submitted";
    const chosen = await chooseVersion(page, conflict, isSubmitted || isOpen(conflict.state));
    // If this fails, the next save is refused and the choice comes back.
    if (chosen && isSubmitted)
      await post(`/api/tracings/${id}/take-back/`).catch((error: Error) => page.say(error.message));
    page.task = { ...page.task!, state: chosen && isSubmitted ? "returned" : conflict.state };
    bench.drawing.replaceAll(chosen ?? page.shapesOf(conflict.current?.shapes ?? []));
    this.saver!.resolve(conflict);
    if (chosen) this.edited();
  }
}
