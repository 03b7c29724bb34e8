import { post, Refused, tell, unlessRefused } from "../http";
import type { Page } from "../page";
import { showTally } from "../panels/heading";
import { isOpen, load, type Loaded, type Task } from "../task";
import { Lookahead } from "./lookahead";
import { Flow } from "./flow";

const RENEW_EVERY_MS = 60_000;
/** The frame on show gets the server first. */
const LOOK_AHEAD_AFTER_MS = 150;

/** Frames from the study's queue, and those that the tracer picks. */
export class QueueFlow extends Flow {
  /** The frame that was last submitted or skipped. */
  last?: number;
  /** Frames to visit before the queue's, because shapes were carried to them. */
  carried: number[] = [];
  readonly #ahead: Lookahead;
  readonly #submitted = new Set<number>();
  #renewed = 0;

  constructor(
    page: Page,
    outboxName: string,
    study: string,
    private readonly firstFrame: number | undefined,
  ) {
    super(page, outboxName);
    this.#ahead = new Lookahead(`/api/studies/${study}/next/`);
    for (const type of ["pointermove", "keydown"]) addEventListener(type, () => this.#renew());
    addEventListener("pagehide", () => {
      this.#ahead.giveBack();
      this.#release();
    });
  }

  /** Go to a frame of the tracer's choice. The one left stays theirs if they drew on it. */
  async open(frame: number): Promise<void> {
    if (frame !== this.page.task?.frame.id) await this.#goTo(await this.#lease(frame));
  }

  /** Open the first of these frames that nobody else has. Says whether there was one. */
  async openAny(frames: readonly number[], isWanted = (_: Task) => true): Promise<boolean> {
    for (const frame of frames) {
      const task = await unlessRefused(this.#lease(frame));
      if (!task || !isWanted(task)) continue;
      await this.#goTo(task);
      return true;
    }
    return false;
  }

  protected async first(): Promise<void> {
    if (this.firstFrame) await this.open(this.firstFrame);
    else if (!this.page.task) this.show(await this.#ahead.take());
  }

  protected async moveOn(): Promise<void> {
    const { frame, state } = this.page.task!;
    this.last = frame.id;
    if (state === "submitted" && this.saver?.hasSubmitted) showTally(this.#submitted.add(frame.id).size);
    if (await this.openAny(this.carried, ({ state }) => isOpen(state))) return;
    this.carried = [];
    this.show(await this.#ahead.take(this.last));
  }

  protected override show(loaded: Loaded | undefined): void {
    super.show(loaded);
    const frame = loaded?.task.frame.id;
    this.carried = this.carried.filter((other) => other !== frame);
    // A reload comes back to the same frame.
    history.replaceState(null, "", frame ? `?frame=${frame}` : location.pathname);
    if (frame) setTimeout(() => this.page.task?.frame.id === frame && this.#ahead.fill(frame), LOOK_AHEAD_AFTER_MS);
  }

  async #lease(frame: number): Promise<Task> {
    await this.save();
    await this.#ahead.forget(frame);
    return post(`/api/frames/${frame}/open/`);
  }

  async #goTo(task: Task): Promise<void> {
    const loaded = await load(task);
    this.#release();
    this.show(loaded);
  }

  #release(): void {
    if (this.page.task && !this.isTouched) tell(`/api/tracings/${this.page.task.id}/release/`);
  }

  /** Leases last while the tracer is at work, and run out when they walk away. */
  #renew(): void {
    const { task } = this.page;
    if (!task || performance.now() - this.#renewed < RENEW_EVERY_MS) return;
    this.#renewed = performance.now();
    const isTaken = (error: unknown) => error instanceof Refused && error.status === 409;
    post(`/api/tracings/${task.id}/renew/`).catch(
      (error) =>
        isTaken(error) &&
        this.page.say("Another tracer has taken this frame over. You can still submit yours, or skip it."),
    );
    const ahead = this.#ahead.tracing;
    if (ahead) post(`/api/tracings/${ahead}/renew/`).catch((error) => isTaken(error) && this.#ahead.giveBack());
  }
}
