/** What is said about a frame when it opens: whose it is, where it stands, and the reviewer's comments. */
import { clock, part, setShown, setText } from "../dom";
import type { Task } from "../task";
import type { Mark } from "../tools/tool";

const OUTCOMES = { traced: "", empty: ": nothing here", unusable: ": unusable" };

export function showHeading({ frame, comments }: Task): void {
  const place = frame.papilla ?? (frame.moving ? clock(frame.time_ms) : `frame ${frame.id}`);
  setText(part("#title"), `Patient ${frame.patient} · ${place}`);
  const items = comments.map(({ comment, pin }, index) => {
    const item = document.createElement("li");
    item.textContent = comment;
    if (pin) item.dataset.pin = String(index + 1);
    return item;
  });
  part("#comments ol").replaceChildren(...items);
  setShown(part("#comments"), items.length > 0);
}

export function showStanding(task: Task): void {
  const [text, tone] = standing(task);
  const badge = part("#standing");
  setText(badge, text);
  badge.className = `badge ${tone}`;
  setShown(badge, text !== "");
}

export function showTally(submitted: number): void {
  setText(part("#tally"), `${submitted} submitted in this sitting`);
}

export function pinsOf({ comments }: Task): Mark[] {
  return comments.flatMap(({ pin }, index) => (pin ? { kind: "pin", at: pin, text: String(index + 1) } : []));
}

function standing({ state, practice, comments, prefill, revision }: Task): [text: string, tone: string] {
  const outcome = OUTCOMES[revision?.outcome ?? "traced"];
  if (practice) return ["Practice", "info"];
  if (state === "submitted") return [`Awaiting review${outcome}`, "info"];
  if (state === "approved") return [`Approved${outcome}`, "good"];
  if (state === "superseded") return ["Another version was approved", ""];
  if (comments.length) return ["Returned by the reviewer", "warn"];
  return prefill.length ? ["Pre-filled", "info"] : ["", ""];
}
