import { SignedOut, Unreachable } from "../http";
import type { Saver } from "./saver";

/** What the tracer is told about their edits. */
export interface SaveState {
  readonly kind: "saved" | "saving" | "offline" | "signed-out" | "refused" | "conflict";
  readonly text: string;
}

export function saveState({ conflict, failure, isKept, isSaved }: Saver): SaveState {
  if (conflict) return { kind: "conflict", text: "Two versions: choose one" };
  if (failure) return failedState(failure, isKept);
  return isSaved ? { kind: "saved", text: "Saved" } : { kind: "saving", text: "Saving…" };
}

function failedState(failure: Error, isKept: boolean): SaveState {
  const meanwhile = isKept ? "Edits are kept in this browser." : "Keep this tab open.";
  if (failure instanceof Unreachable) return { kind: "offline", text: `Offline. ${meanwhile}` };
  if (failure instanceof SignedOut) return { kind: "signed-out", text: `Signed out. ${meanwhile}` };
  return { kind: "refused", text: `Not saved: ${failure.message} ${meanwhile}` };
}
