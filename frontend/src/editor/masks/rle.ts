/**
 * COCO's compressed run-length `counts`. Each run takes five bits a character, lowest first, with a sixth bit for
 * "more follows". From the fourth on, a run is stored as its signed difference from the run two places before.
 */
import type { Size } from "../geometry";
import { Mask, pushEdge } from "./mask";

const FIRST_CHARACTER = 48;
const MORE = 0x20;
const SIGN = 0x10;
const BITS = 0x1f;

const known = new WeakMap<Mask, string>();

export function decode(counts: string, size: Size): Mask {
  const runs: number[] = [];
  const edges: number[] = [];
  let at = 0;
  for (let index = 0; index < counts.length;) {
    let run = 0;
    let shift = 0;
    let digit: number;
    do {
      digit = counts.charCodeAt(index++) - FIRST_CHARACTER;
      run |= (digit & BITS) << shift;
      shift += 5;
    } while (digit & MORE);
    if (digit & SIGN) run |= -1 << shift;
    if (runs.length > 2) run += runs.at(-2)!;
    runs.push(run);
    at += run;
    // A last run of background ends at the frame's end, which is no edge.
    if (index < counts.length || runs.length % 2 === 0) pushEdge(edges, at);
  }
  const mask = new Mask(size, edges);
  known.set(mask, counts);
  return mask;
}

export function encode(mask: Mask): string {
  let counts = known.get(mask);
  if (counts === undefined) {
    const total = mask.size.width * mask.size.height;
    const ends = mask.edges.at(-1) === total ? mask.edges : [...mask.edges, total];
    const runs = ends.map((end, index) => end - (ends[index - 1] ?? 0));
    counts = runs.map((run, index) => characters(index > 2 ? run - runs[index - 2]! : run)).join("");
    known.set(mask, counts);
  }
  return counts;
}

function characters(value: number): string {
  const digit = value & BITS;
  const rest = value >> 5;
  if (rest === (digit & SIGN ? -1 : 0)) return String.fromCharCode(digit + FIRST_CHARACTER);
  return String.fromCharCode((digit | MORE) + FIRST_CHARACTER) + characters(rest);
}
