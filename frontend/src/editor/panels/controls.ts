import { part, setShown, setText } from "../dom";
import type { Settings } from "../settings";
import type { Workbench } from "../workbench";
import { nameOf } from "./shape-list";

const HINTS = {
  clicks: "Click to include, right-click to exclude, or drag a box.",
  brush: "Drag to paint. The right button erases.",
  eraser: "Drag to erase.",
  polygon: "Click each corner, then the first again to close.",
  freehand: "Draw round the object, and it fills.",
  select: "Click a shape to work on it. Drag to pan.",
  window: "Drag sideways for the window, up and down for the level. Shift and drag does this with any tool.",
};

/** The sliders and tick boxes that hold settings, and the line that says what the tool will do. */
export class Controls {
  readonly #inputs = document.querySelectorAll<HTMLInputElement>("[data-setting]");
  #tone = "";

  constructor(
    private readonly settings: Settings,
    onChange: () => void,
  ) {
    for (const input of this.#inputs) {
      input.addEventListener("input", () => {
        Object.assign(settings, {
          [input.dataset.setting!]: input.type === "range" ? input.valueAsNumber : input.checked,
        });
        if (input.closest(".windowing")) settings.clahe = false;
        onChange();
      });
    }
  }

  update(bench: Workbench): void {
    const { settings } = this;
    const { drawing } = bench;
    for (const input of this.#inputs) {
      const value = settings[input.dataset.setting as keyof Settings];
      if (typeof value === "boolean") input.checked = value;
      else if (input.valueAsNumber !== value) input.value = String(value);
    }
    for (const element of document.querySelectorAll<HTMLElement>("[data-tools]")) {
      setShown(element, element.dataset.tools!.includes(settings.tool));
    }
    const host = drawing.hostOf(drawing.label);
    setShown(part("#confine"), host !== undefined);
    setText(part("#confine span"), `Keep inside ${host?.name}`);

    const { current } = drawing;
    const prompt = current?.prompt;
    setText(
      part("#choice"),
      prompt && prompt.choices.length > 1 ? `${prompt.chosen + 1}/${prompt.choices.length}` : "",
    );
    const subject = current ? `Editing ${nameOf(drawing, current)}` : `New ${drawing.label.name}`;
    setText(part("#hint strong"), bench.isOpen ? subject : "Read only");
    setText(part("#hint span"), bench.isOpen ? HINTS[settings.tool] : "");
    this.#applyTone();
  }

  /** A filter on the picture's canvas alone: masks keep their colours, and no pixel is touched. */
  #applyTone(): void {
    const { brightness, contrast, gamma } = this.settings;
    const filters = [
      gamma !== 1 && "url(#tone)",
      brightness !== 1 && `brightness(${brightness})`,
      contrast !== 1 && `contrast(${contrast})`,
    ];
    const tone = [brightness, contrast, gamma].join();
    if (tone === this.#tone) return;
    this.#tone = tone;
    for (const channel of document.querySelectorAll("#tone [type=gamma]"))
      channel.setAttribute("exponent", String(1 / gamma));
    part("#stage .picture").style.filter = filters.filter(Boolean).join(" ");
  }
}
