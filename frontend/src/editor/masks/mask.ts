import type { Box, FramePoint, Size } from "../geometry";

/**
 * An immutable set of a frame's pixels, held as runs, so that work grows with a shape's outline and not with the frame.
 *
 * Pixels are numbered down the columns, as in COCO. `edges` rises strictly, and each pair is the start and the
 * exclusive end of a run inside the mask.
 */
export class Mask {
  #bounds?: Box;

  constructor(
    readonly size: Size,
    readonly edges: readonly number[] = [],
  ) {}

  get isEmpty(): boolean {
    return this.edges.length === 0;
  }

  get area(): number {
    return this.edges.reduce((sum, edge, index) => (index % 2 ? sum + edge : sum - edge), 0);
  }

  get bounds(): Box {
    if (!this.#bounds) {
      let [left, top, right, bottom] = [this.size.width, this.size.height, 0, 0];
      this.eachSpan((x, from, to) => {
        left = Math.min(left, x);
        top = Math.min(top, from);
        right = x + 1;
        bottom = Math.max(bottom, to);
      });
      this.#bounds = [left, top, right, bottom];
    }
    return this.#bounds;
  }

  has({ x, y }: FramePoint): boolean {
    if (y < 0 || y >= this.size.height) return false;
    const pixel = Math.floor(x) * this.size.height + Math.floor(y);
    return this.edges.findIndex((edge) => edge > pixel) % 2 === 1;
  }

  /** Visit each vertical stretch of the mask, from left to right and top to bottom. */
  eachSpan(visit: (x: number, top: number, bottom: number) => void): void {
    const { height } = this.size;
    for (let index = 0; index < this.edges.length; index += 2) {
      const start = this.edges[index]!;
      const end = this.edges[index + 1]!;
      for (let x = Math.floor(start / height); x * height < end; x++) {
        visit(x, Math.max(start - x * height, 0), Math.min(end - x * height, height));
      }
    }
  }

  union(other: Mask): Mask {
    return this.#combine(other, (mine, theirs) => mine || theirs);
  }

  without(other: Mask): Mask {
    return this.#combine(other, (mine, theirs) => mine && !theirs);
  }

  within(other: Mask): Mask {
    return this.#combine(other, (mine, theirs) => mine && theirs);
  }

  /** The pixels that only one of the two has. */
  difference(other: Mask): Mask {
    return this.#combine(other, (mine, theirs) => mine !== theirs);
  }

  #combine(other: Mask, keep: (mine: boolean, theirs: boolean) => boolean): Mask {
    const edges: number[] = [];
    let mine = 0;
    let theirs = 0;
    while (mine < this.edges.length || theirs < other.edges.length) {
      const at = Math.min(this.edges[mine] ?? Infinity, other.edges[theirs] ?? Infinity);
      if (this.edges[mine] === at) mine++;
      if (other.edges[theirs] === at) theirs++;
      if (keep(mine % 2 === 1, theirs % 2 === 1) !== (edges.length % 2 === 1)) edges.push(at);
    }
    return new Mask(this.size, edges);
  }
}

/** Add an edge that is at or past the last. Two at one place bound nothing, so they cancel. */
export function pushEdge(edges: number[], at: number): void {
  if (edges.at(-1) === at) edges.pop();
  else edges.push(at);
}
