/** A stone is a speck in a whole film, so SAM is shown its surroundings alone, however little the view is zoomed. */
import { type Box, boxAround, type FramePoint, grow, holds, isEmpty, join, shared } from "../geometry";
import type { Mask } from "../masks/mask";
import type { Question } from "../sam";
import type { Click } from "../shapes";
import type { Desk } from "../tools/tool";

/** About 5 cm of a KUB film. Less cuts large stones short, and more loses faint ones. */
const SHARE_OF_FILM = 1 / 8;
const LEAST_SIDE = 96;

/** The side of the close-up for shapes of a label, if they get one. */
function sideFor({ frame, drawing }: Desk, label: number | undefined): number | undefined {
  if (!frame.radiograph || !drawing.labels.find(({ id }) => id === label)?.is_stone) return undefined;
  return Math.max(Math.max(frame.width, frame.height) * SHARE_OF_FILM, LEAST_SIDE);
}

const longest = ([left, top, right, bottom]: Box): number => Math.max(right - left, bottom - top);
const around = (clicks: readonly Click[]): Box[] => clicks.map(({ at }) => boxAround([at]));

/** The same question about a close-up, or the question itself if its region is close enough. */
export function closer(desk: Desk, question: Question & { region: Box }): Question {
  const { clicks = [], box, mask, label, region } = question;
  const side = sideFor(desk, label);
  const parts = [...(box ? [box] : []), ...around(clicks), ...(mask && !mask.isEmpty ? [mask.bounds] : [])];
  if (!side || !parts[0]) return question;
  // Starting from the first prompt lets later clicks share its embedding.
  const start = grow(parts[0], Math.max(side - longest(parts[0]), 0) / 2);
  const wanted = parts.map((part) => grow(part, side / 8)).reduce(join, start);
  const seen = shared(wanted, region);
  return isEmpty(seen) || longest(region) <= 1.5 * longest(wanted) ? question : { ...question, region: seen };
}

/** Whether a click is too far from the stone in hand to be part of it. */
export function isAnotherStone(desk: Desk, clicks: readonly Click[], at: FramePoint): boolean {
  const { current, label } = desk.drawing;
  const side = sideFor(desk, current?.label ?? label.id);
  const parts = [...around(clicks), ...(current ? [current.mask.bounds] : [])];
  if (!side || !parts.length) return false;
  return !holds(grow(parts.reduce(join), side / 4), at);
}

/** Whether SAM has taken a faint stone's whole surroundings for the object, as it often does on a first click. */
export function floods(desk: Desk, { label, region, box, mask }: Question, answer: Mask): boolean {
  if (!sideFor(desk, label) || !region || box || !mask?.isEmpty) return false;
  const [left, top, right, bottom] = answer.bounds;
  return [left <= region[0], top <= region[1], right >= region[2], bottom >= region[3]].filter(Boolean).length > 1;
}
