/** A longer gap between two signs of life is a break, not work. */
const BREAK_MS = 15_000;

export interface Spent {
  readonly active_ms: number;
  readonly clicks: number;
}

/** The active time and clicks spent on a frame. */
export class Effort {
  clicks = 0;
  #activeMs = 0;
  #lastSign = performance.now();

  /** The person did something. */
  note(now = performance.now()): void {
    const gap = now - this.#lastSign;
    if (gap <= BREAK_MS) this.#activeMs += gap;
    this.#lastSign = now;
  }

  /** What was spent since the last call, added to what has not been reported yet. */
  take(unreported: Spent = { active_ms: 0, clicks: 0 }): Spent {
    const spent = {
      active_ms: unreported.active_ms + Math.round(this.#activeMs),
      clicks: unreported.clicks + this.clicks,
    };
    this.#activeMs = this.clicks = 0;
    return spent;
  }
}
