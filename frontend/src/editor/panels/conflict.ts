import { answerTo, counted, part, setShown, setText } from "../dom";
import type { Page } from "../page";
import type { Shape } from "../shapes";
import type { Content } from "../task";
import { showVersions } from "./versions";

interface Versions {
  readonly yours: Content;
  readonly current: Content | null;
}

/** Let the person choose between two versions. Gives the shapes to save, or nothing to leave the saved version be. */
export async function chooseVersion(
  page: Page,
  { yours, current }: Versions,
  canEdit: boolean,
): Promise<Shape[] | undefined> {
  const [mine, theirs] = [yours, current].map((version) => page.shapesOf(version?.shapes ?? []));
  const onlyMine = mine.filter((shape) => !theirs.some((other) => isSame(shape, other)));
  if (!onlyMine.length && mine.length === theirs.length && yours.outcome === current?.outcome) return undefined;

  const dialog = part<HTMLDialogElement>("#conflict");
  setText(part(".first figcaption span", dialog), `Your edits here: ${summary(yours)}`);
  setText(part(".second figcaption span", dialog), `Saved: ${summary(current)}`);
  for (const element of dialog.querySelectorAll<HTMLElement>("[data-if]")) {
    setShown(element, canEdit === (element.dataset.if === "open"));
  }
  let choice = "";
  while (!choice) {
    const answer = answerTo(dialog);
    showVersions(dialog, page, mine, theirs);
    choice = await answer;
  }
  if (choice === "theirs") return undefined;
  return choice === "mine" ? mine : [...theirs, ...page.bench!.drawing.renumbered(onlyMine, theirs)];
}

function isSame(one: Shape, other: Shape): boolean {
  const facets = ["label", "view", "specimen"] as const;
  return facets.every((facet) => one[facet] === other[facet]) && one.mask.difference(other.mask).isEmpty;
}

function summary(version: Content | null): string {
  return { traced: counted(version?.shapes.length ?? 0, "shape"), empty: "nothing here", unusable: "unusable" }[
    version?.outcome ?? "traced"
  ];
}
