import { part, setPressed } from "./dom";

export interface Command {
  /** Shown in the help, and as the tip of the command's button. */
  readonly does: string;
  /** As "Ctrl+Shift+Z". The first is the one shown on a button. */
  readonly keys: readonly string[];
  /** Whether holding the key repeats it. */
  readonly repeats?: boolean;
  /** Whether it may act on a frame that was not yet on show when its key was pressed. No decision may. */
  readonly outlastsFrame?: boolean;
  /** `key` is missing when a button was pressed. */
  run(key?: string): unknown;
  isOn?(): boolean;
  isPossible?(): boolean;
}

/** Commands by name, under the headings of the help. */
export type Commands = Record<string, Record<string, Command>>;

/** Runs commands from their keys and from the buttons that name them, and lists them in the help. */
export class Keys {
  readonly #buttons: [HTMLButtonElement, Command][];

  constructor(commands: Commands, press: (command: Command, key?: string) => void) {
    const named = new Map(Object.values(commands).flatMap(Object.entries<Command>));
    const byKey = new Map([...named.values()].flatMap((command) => command.keys.map((key) => [key, command])));
    const buttons = document.querySelectorAll<HTMLButtonElement>("[data-command]");
    this.#buttons = [...buttons].map((button) => [button, named.get(button.dataset.command!)!]);
    for (const [button, command] of this.#buttons) {
      describe(button, command);
      button.addEventListener("click", () => press(command));
    }
    addEventListener("keydown", (event) => {
      const command = belongsToPage(event) ? undefined : byKey.get(keyOf(event));
      if (!command) return;
      event.preventDefault();
      if (command.repeats || !event.repeat) press(command, keyOf(event));
    });
    part("#help .keys").append(...Object.entries(commands).map(helpSection));
  }

  update(): void {
    for (const [button, command] of this.#buttons) {
      if (command.isOn) setPressed(button, command.isOn());
      if (command.isPossible) button.toggleAttribute("disabled", !command.isPossible());
    }
  }
}

/** By the key's place, since French keyboards need Shift for digits. */
export const digitOf = (event: KeyboardEvent): string | undefined => /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];

function keyOf(event: KeyboardEvent): string {
  const withControl = (event.ctrlKey || event.metaKey) && !event.altKey;
  // Some keyboards type brackets with AltGr and a digit's key.
  const digit = /^[[\]=]$/.test(event.key) ? undefined : digitOf(event);
  const isLetter = /^[a-z]$/i.test(event.key);
  const key = digit ?? (isLetter ? event.key.toUpperCase() : event.key.replace("Escape", "Esc"));
  const held = [withControl && "Ctrl", isLetter && event.altKey && "Alt", isLetter && event.shiftKey && "Shift"];
  return [...held, key].filter(Boolean).join("+");
}

/** Dialogs and lists take all keys, and a control that has the focus takes Enter. */
function belongsToPage({ target, key }: KeyboardEvent): boolean {
  const takes = key === "Enter" ? "select, button, a, summary" : "select";
  return document.querySelector("dialog[open]") !== null || (target instanceof Element && target.matches(takes));
}

function describe(button: HTMLButtonElement, { does, keys }: Command): void {
  button.title = keys.length ? `${does} (${keys[0]})` : does;
  if (!button.textContent.trim()) button.ariaLabel = does;
  button.querySelector("kbd")?.append(keys[0]);
}

function helpSection([heading, commands]: [string, Record<string, Command>]): HTMLElement {
  const made = (tag: string, ...children: (Node | string)[]) => {
    const element = document.createElement(tag);
    element.append(...children);
    return element;
  };
  const rows = Object.values(commands).flatMap(({ does, keys }) => {
    if (!keys.length) return [];
    const shown = keys.length > 2 ? [`${keys[0]} to ${keys.at(-1)}`] : keys;
    return [made("dt", does), made("dd", ...shown.map((key) => made("kbd", key)))];
  });
  return made("section", made("h3", heading), made("dl", ...rows));
}
