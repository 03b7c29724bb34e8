import type { Unsent } from "./saver";

/** Saves kept in this browser until the server has them. Each tab writes its own, so none overwrites another's. */
export class Outbox {
  readonly #prefix: string;
  readonly #tab = uuid();

  /** `name` includes the person, since a theatre's computer is shared. */
  constructor(
    name: string,
    private readonly storage: Storage,
  ) {
    this.#prefix = `lithotrace:${name}:`;
  }

  /** Says whether the browser had room. */
  keep(entry: Unsent): boolean {
    try {
      this.storage.setItem(this.#key(entry.tracing), JSON.stringify(entry));
      return true;
    } catch {
      return false;
    }
  }

  drop(tracing: number): void {
    this.storage.removeItem(this.#key(tracing));
  }

  /** What other tabs have left. */
  get leftovers(): { readonly entry: Unsent; forget(): void }[] {
    return Object.keys(this.storage)
      .filter((key) => key.startsWith(this.#prefix) && !key.endsWith(this.#tab))
      .map((key) => {
        const text = this.storage.getItem(key)!;
        // A tab that is still open may write a newer entry meanwhile, which is not ours to drop.
        const forget = () => this.storage.getItem(key) === text && this.storage.removeItem(key);
        return { entry: JSON.parse(text) as Unsent, forget };
      });
  }

  #key(tracing: number): string {
    return `${this.#prefix}${tracing}:${this.#tab}`;
  }
}

/** `crypto.randomUUID` exists only over TLS and on loopback. */
export function uuid(): string {
  const hex = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join(
    "",
  );
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
