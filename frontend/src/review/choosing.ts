import { part, setText } from "../editor/dom";

/** A form of ticked thumbnails: choose all, choose a run with Shift, and say how many are chosen. */
export function watchChoices(form: HTMLElement): void {
  const boxes = [...form.querySelectorAll<HTMLInputElement>(".thumb input[type=checkbox]")];
  let last = 0;

  const show = () => {
    const count = boxes.filter((box) => box.checked).length;
    setText(part("[data-chosen]", form), `${count} of ${boxes.length} chosen`);
    for (const button of form.querySelectorAll<HTMLButtonElement>("[data-needs-choice]")) button.disabled = !count;
  };

  part("[data-choose-all]", form).addEventListener("click", () => {
    const wanted = boxes.some((box) => !box.checked);
    for (const box of boxes) box.checked = wanted;
    show();
  });
  boxes.forEach((box, index) =>
    box.addEventListener("click", (event) => {
      if (event.shiftKey) for (const between of boxes.slice(Math.min(last, index), Math.max(last, index) + 1)) between.checked = box.checked;
      last = index;
      show();
    }),
  );
  // Enter on a tick box would press the form's first button.
  form.addEventListener("keydown", (event) => event.key === "Enter" && event.target instanceof HTMLInputElement && event.preventDefault());
  addEventListener("pageshow", show);
  show();
}
