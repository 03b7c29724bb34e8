import { answerTo, copyOf, part, setText } from "../dom";
import type { Page } from "../page";
import type { ShapeJson } from "../shapes";
import { showVersions } from "./versions";

export interface Score {
  readonly dice: number;
  readonly labels: Record<string, number>;
  readonly approved: readonly ShapeJson[];
}

export async function showScore(page: Page, { dice, labels, approved }: Score): Promise<void> {
  const dialog = part<HTMLDialogElement>("#score");
  setText(part("h2", dialog), `Your score: Dice ${dice.toFixed(2)}`);
  const cards = Object.entries(labels).map(([name, value]) => {
    const card = copyOf("#label-score");
    setText(card, `${name} ${value.toFixed(2)}`);
    return card;
  });
  part(".scores", dialog).replaceChildren(...cards);
  const answer = answerTo(dialog);
  showVersions(dialog, page, page.bench!.drawing.shapes, page.shapesOf(approved));
  await answer;
}
