import { request, tell } from "../http";
import { insist } from "../sam";
import { load, type Loaded, type Task } from "../task";

/** Holds the queue's next frame, leased, decoded and ready in SAM, so that submitting waits for none of that. */
export class Lookahead {
  #coming?: Promise<Loaded | undefined>;
  #held?: Loaded;

  constructor(private readonly url: string) {}

  /** The tracing that is held ahead, if it has arrived. */
  get tracing(): number | undefined {
    return this.#held?.task.id;
  }

  fill(openFrame: number): void {
    // If this fails, `take` asks again and reports it.
    this.#coming ??= this.#lease([openFrame]).then(
      (loaded) => {
        this.#held = loaded;
        if (loaded) this.#prepare(loaded).catch(() => {});
        return loaded;
      },
      () => undefined,
    );
  }

  async take(leftFrame?: number): Promise<Loaded | undefined> {
    await this.forget(leftFrame);
    const coming = await this.#coming;
    this.#coming = this.#held = undefined;
    return coming ?? this.#lease([]);
  }

  /** The tracer has come to a frame by another way, so what is held of it would go stale. */
  async forget(frame: number | undefined): Promise<void> {
    if ((await this.#coming)?.task.frame.id === frame) this.#coming = this.#held = undefined;
  }

  giveBack(): void {
    if (this.tracing) tell(`/api/tracings/${this.tracing}/release/`);
    this.#coming = this.#held = undefined;
  }

  async #prepare(loaded: Loaded): Promise<void> {
    loaded.isClickable = (await insist(loaded.task.frame, {}, () => this.#held === loaded)) !== undefined;
  }

  async #lease(besides: number[]): Promise<Loaded | undefined> {
    const { status, body } = await request<Task>("POST", this.url, { besides });
    return status === 204 ? undefined : load(body);
  }
}
