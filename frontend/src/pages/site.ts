// What every page loads: the styles, htmx, and the two behaviours that HTML lacks.
import "@fontsource-variable/inter/wght.css";
import "../styles/tokens.css";
import "../styles/elements.css";
import "../styles/layout.css";
import "../styles/components.css";
import "htmx.org";

document.addEventListener("click", (event) => {
  const button = (event.target as Element).closest<HTMLElement>("[data-copy]");
  const input = button && document.getElementById(button.dataset.copy!);
  if (!button || !(input instanceof HTMLInputElement)) return;
  input.select();
  void navigator.clipboard.writeText(input.value).then(() => (button.textContent = "Copied"));
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
