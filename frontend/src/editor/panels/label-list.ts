import { copyOf, part, setPressed, setText } from "../dom";
import type { Workbench } from "../workbench";

export const LAST_DIGIT = 9;

/** The study's labels, each with its key. */
export class LabelList {
  readonly #buttons: Map<number, HTMLElement>;

  constructor(private readonly bench: Workbench) {
    this.#buttons = new Map(
      bench.drawing.labels.map((label) => {
        const button = copyOf("#label");
        button.style.setProperty("--label", label.colour);
        button.title = `Start a new ${label.name}`;
        setText(part(".name", button), label.name);
        if (label.index > LAST_DIGIT) part("kbd", button).remove();
        else setText(part("kbd", button), String(label.index));
        button.addEventListener("click", () => bench.choose(label));
        return [label.id, button];
      }),
    );
    part("#labels").replaceChildren(...this.#buttons.values());
  }

  update(): void {
    for (const [id, button] of this.#buttons) setPressed(button, id === this.bench.drawing.label.id);
  }
}
