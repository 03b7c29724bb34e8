import { post, Refused } from "../http";
import type { Content, Revision, State } from "../task";
import type { Effort, Spent } from "./effort";
import { type Outbox, uuid } from "./outbox";

/** Quick edits go out as one save, which leaves the server to the clicks between them. */
const SEND_AFTER_MS = 400;
const RETRY_MS = 3000;

export interface Save extends Content, Spent {
  /** The new revision's id. The server stores an id once, so a save whose answer was lost is safe to repeat. */
  readonly id: string;
  readonly base: string | null;
  readonly submit: boolean;
}

interface Target {
  readonly tracing: number;
  /** Where its saves go. */
  readonly url: string;
}

/** A tracing's saves that the server has not accepted, oldest first. Each builds on the one before. */
export interface Unsent extends Target {
  readonly saves: readonly Save[];
}

/** The server keeps both versions, and waits for the tracer to choose. */
export interface Conflict {
  readonly yours: Revision;
  readonly current: Revision | null;
  readonly state: State;
}

/** Send one save. Gives the conflict, if there was one. */
export async function send(url: string, save: Save): Promise<Conflict | undefined> {
  try {
    await post(url, save);
    return undefined;
  } catch (error) {
    if (error instanceof Refused && error.status === 409) return error.body as unknown as Conflict;
    throw error;
  }
}

/** Gets one tracing's edits to the server, in order, and keeps them in the browser until they are there. */
export class Saver {
  /** Why the last attempt failed. It is tried again until it works. */
  failure?: Error;
  conflict?: Conflict;
  /** False when the browser had no room, so that closing the tab would lose edits. */
  isKept = true;
  hasSubmitted = false;
  #sent?: Save;
  #next?: Save;
  #sending?: Promise<void>;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly target: Target,
    /** The revision that the next save builds on. */
    public base: string | null,
    private readonly outbox: Outbox,
    private readonly effort: Effort,
    private readonly onChange: () => void,
  ) {}

  get isSaved(): boolean {
    return !this.#sent && !this.#next;
  }

  get isSubmitting(): boolean {
    return Boolean(this.#sent?.submit || this.#next?.submit);
  }

  /** Whether the tracing has a revision, or is about to. */
  get isTouched(): boolean {
    return this.base !== null || !this.isSaved;
  }

  add(content: Content, submit = false): void {
    this.#next = { ...content, ...this.effort.take(this.#next), id: uuid(), base: this.#sent?.id ?? this.base, submit };
    this.#store();
    if (!this.failure) this.#sendIn(SEND_AFTER_MS);
  }

  /** Try now. Says whether the server has everything. */
  async flush(): Promise<boolean> {
    await (this.#sending ??= this.#sendAll().finally(() => (this.#sending = undefined)));
    return this.isSaved;
  }

  /** Go on from the server's version. The other one is in the tracing's history. */
  resolve({ current }: Conflict): void {
    this.base = current?.id ?? null;
    this.conflict = this.#sent = this.#next = undefined;
    this.#store();
  }

  async #sendAll(): Promise<void> {
    while (!this.isSaved && !this.conflict) {
      if (!this.#sent) [this.#sent, this.#next] = [this.#next, undefined];
      try {
        const conflict = await send(this.target.url, this.#sent!);
        this.failure = undefined;
        this.hasSubmitted = this.#sent!.submit && !conflict;
        // Later edits go first, so that the conflict holds the newest of them. It stays in the outbox until resolved.
        if (conflict && !this.#next) this.conflict = conflict;
        else [this.base, this.#sent] = [this.#sent!.id, undefined];
      } catch (error) {
        this.failure = error as Error;
        if (error instanceof Refused && error.status === 400) this.#giveWay();
        this.#sendIn(RETRY_MS);
        break;
      } finally {
        this.#store();
      }
    }
  }

  /** The server read the save and did not store it, so a later edit may take its place. It no longer submits. */
  #giveWay(): void {
    this.#next = { ...(this.#next ?? this.#sent!), base: this.base, submit: false };
    this.#sent = undefined;
  }

  #sendIn(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.flush(), ms);
  }

  #store(): void {
    const saves = [this.#sent, this.#next].filter((save) => save !== undefined);
    if (!saves.length) this.outbox.drop(this.target.tracing);
    this.isKept = !saves.length || this.outbox.keep({ ...this.target, saves });
    this.onChange();
  }
}
