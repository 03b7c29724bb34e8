/** A key presses the visible control whose `data-key` names it, so that each key has a button that shows it. */
export function pressOnKeys(): void {
  document.addEventListener("keydown", (event) => {
    const isTyping = (event.target as Element).matches("input:not([type=checkbox]), select, textarea");
    const isUndo = event.key.toLowerCase() === "z" && !event.shiftKey;
    if (isTyping || event.altKey || ((event.ctrlKey || event.metaKey) && !isUndo)) return;
    const name = nameOf(event);
    const control = [...document.querySelectorAll<HTMLElement>("[data-key]")].find((each) => each.dataset.key === name && each.checkVisibility({ visibilityProperty: true }));
    if (!control) return;
    event.preventDefault();
    // A key that is held down must not decide on frames that nobody has seen.
    if (!event.repeat || "+-".includes(name)) control.click();
  });
}

function nameOf({ key, shiftKey }: KeyboardEvent): string {
  return key === "=" ? "+" : (shiftKey && /^[a-z]$/i.test(key) ? "shift+" : "") + key.toLowerCase();
}
