/** The small dialogs that a key opens. */
import { answerTo, part } from "../dom";
import { SignedOut, Unreachable } from "../http";
import { digitOf } from "../keys";

/** Why the frame is unusable, or "" if it is not after all. */
export async function askReason(): Promise<string> {
  const dialog = part<HTMLDialogElement>("#unusable");
  const typed = part<HTMLInputElement>("input", dialog);
  typed.value = "";
  dialog.onkeydown = (event) => {
    if (event.target !== typed)
      dialog.querySelectorAll<HTMLElement>(".reasons button")[Number(digitOf(event)) - 1]?.click();
  };
  const answer = await answerTo(dialog);
  return answer === "other" ? typed.value.trim() : answer;
}

/** Show a dialog that the key which opened it also closes. */
export function peek(selector: string, key: string): HTMLDialogElement {
  const dialog = part<HTMLDialogElement>(selector);
  dialog.onkeydown = (event) => {
    if (event.key.toUpperCase() !== key || event.repeat) return;
    event.stopPropagation();
    dialog.close();
  };
  dialog.showModal();
  return dialog;
}

export async function showProtocol(key: string): Promise<void> {
  const response = await fetch(part("#protocol").dataset.source!).catch(() => undefined);
  if (!response?.ok) throw new Unreachable();
  if (response.redirected) throw new SignedOut();
  // The server rendered this from the protocol's text, and escaped what people typed.
  part("#protocol .stack").innerHTML = await response.text();
  peek("#protocol", key);
}
