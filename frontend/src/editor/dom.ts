/** An element that the page's template is known to hold. */
export function part<Kind extends Element = HTMLElement>(selector: string, within: ParentNode = document): Kind {
  const found = within.querySelector<Kind>(selector);
  if (!found) throw new Error(`The page has no ${selector}.`);
  return found;
}

export function copyOf(template: string): HTMLElement {
  return part<HTMLTemplateElement>(template).content.firstElementChild!.cloneNode(true) as HTMLElement;
}

/** Writing the same text again would cost a layout, and make a screen reader repeat it. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export function setPressed(element: Element, isPressed: boolean): void {
  if (element.ariaPressed !== String(isPressed)) element.ariaPressed = String(isPressed);
}

export function setShown(element: HTMLElement, isShown: boolean): void {
  element.toggleAttribute("hidden", !isShown);
}

/** Show a dialog. Resolves to the value of the button that closed it, or "" for Esc. */
export function answerTo(dialog: HTMLDialogElement): Promise<string> {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function clock(ms: number): string {
  return `${Math.floor(ms / 60_000)}:${(Math.floor((ms % 60_000) / 10) / 100).toFixed(2).padStart(5, "0")}`;
}
