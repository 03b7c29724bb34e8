import type { Box, Size } from "./geometry";
import { pause, request } from "./http";
import type { Mask } from "./masks/mask";
import { decode, encode } from "./masks/rle";
import type { Click } from "./shapes";

const ASK_AGAIN_MS = 60;
const PATIENCE_MS = 30_000;
/** The server's limit. Older clicks have left their mark in the mask. */
const MOST_POINTS = 64;

export interface Question {
  readonly clicks?: readonly Click[];
  readonly box?: Box;
  /** The shape to mend. */
  readonly mask?: Mask;
  /** The id of the shape's label, which a tuned decoder takes into account. */
  readonly label?: number;
  /** The part of the frame on show: when that is small, SAM looks at it alone. */
  readonly region?: Box;
  /** How many masks to give. Each takes time to make, so one is the default. */
  readonly most?: number;
}

export interface Frame extends Size {
  readonly id: number;
  readonly radiograph: boolean;
}

let early: { key: string; answer: Promise<Mask[] | undefined> } | undefined;

/** SAM's masks, best first, or nothing while it is still encoding the region. */
export async function ask(frame: Frame, question: Question): Promise<Mask[] | undefined> {
  if (early?.key === keyOf(frame, question)) {
    const { answer } = early;
    early = undefined;
    return answer;
  }
  const { status, body } = await request<{ masks: string[] }>(
    "POST",
    `/api/frames/${frame.id}/clicks/`,
    written(question),
  );
  return status === 202 ? undefined : body.masks.map((counts) => decode(counts, frame));
}

/** Start on a question that is about to be asked. SAM answers in less time than a button stays down. */
export function askEarly(frame: Frame, question: Question): void {
  early = undefined;
  const answer = ask(frame, question).catch(() => undefined);
  early = { key: keyOf(frame, question), answer };
}

/** Ask until SAM is ready. Gives nothing once the answer is no longer wanted. */
export async function insist(frame: Frame, question: Question, isWanted: () => boolean): Promise<Mask[] | undefined> {
  const deadline = Date.now() + PATIENCE_MS;
  while (isWanted()) {
    const masks = await ask(frame, question);
    if (masks) return isWanted() ? masks : undefined;
    if (Date.now() > deadline) throw new Error("SAM has not prepared this frame yet. The other tools still work.");
    await pause(ASK_AGAIN_MS);
  }
  return undefined;
}

const keyOf = (frame: Frame, question: Question): string => JSON.stringify([frame.id, written(question)]);

function written({ clicks = [], box, mask, label, region, most = 1 }: Question): object {
  const points = clicks.slice(-MOST_POINTS).map(({ at, includes }) => [at.x, at.y, Number(includes)]);
  return { points, box, mask: mask && !mask.isEmpty ? encode(mask) : undefined, label, region, most };
}
