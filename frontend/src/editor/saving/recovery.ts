import { Refused } from "../http";
import type { Outbox } from "./outbox";
import { type Conflict, send } from "./saver";

export interface Recovered {
  readonly tracing: number;
  readonly conflict: Conflict;
  /** Call once the tracer has chosen. */
  forget(): void;
}

/** Send what closed tabs left unsent. Yields each tracing that has changed on the server since. */
export async function* recover(outbox: Outbox, say: (message: string) => void): AsyncGenerator<Recovered> {
  for (const { entry, forget } of outbox.leftovers) {
    let conflict: Conflict | undefined;
    try {
      for (const save of entry.saves) conflict = await send(entry.url, save);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      if (error.status === 410) forget();
      else say(`Edits from an earlier visit could not be saved, and stay in this browser. ${error.message}`);
      continue;
    }
    if (conflict) yield { tracing: entry.tracing, conflict, forget };
    else forget();
  }
}
