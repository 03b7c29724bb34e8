import type { Shape } from "./shapes";

/** One shape added (no `before`), removed (no `after`) or changed. */
export interface Change {
  readonly number: number;
  readonly before?: Shape;
  readonly after?: Shape;
}

/** What one undo takes back. Each shape appears at most once. */
export type Edit = readonly Change[];

const inverse = (edit: Edit): Edit =>
  edit.map(({ number, before, after }) => ({ number, before: after, after: before }));

export class History {
  #done: Edit[] = [];
  #undone: Edit[] = [];

  get canUndo(): boolean {
    return this.#done.length > 0;
  }

  get canRedo(): boolean {
    return this.#undone.length > 0;
  }

  record(edit: Edit): void {
    this.#done.push(edit);
    this.#undone = [];
  }

  /** The edit that takes back the last one. */
  undo(): Edit | undefined {
    return move(this.#done, this.#undone);
  }

  redo(): Edit | undefined {
    return move(this.#undone, this.#done);
  }
}

function move(from: Edit[], to: Edit[]): Edit | undefined {
  const last = from.pop();
  const opposite = last && inverse(last);
  if (opposite) to.push(opposite);
  return opposite;
}
