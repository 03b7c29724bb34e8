/** A worker. Browsers cut a 16-bit PNG down to 8 bits, and decoding one in script would hold the tools up. */
import { decode } from "fast-png";
import type { Levels } from "./levels";

addEventListener("message", ({ data: file }: MessageEvent<ArrayBuffer>) => {
  const { width, height, channels, data, text } = decode(file);
  const values = new Uint16Array(width * height);
  let [lowest, highest] = [Infinity, 0];
  for (let index = 0; index < values.length; index++) {
    const value = (values[index] = data[index * channels]!);
    if (value < lowest) lowest = value;
    if (value > highest) highest = value;
  }
  const [black = 0, white = 255] = text.Window?.split(" ").map(Number) ?? [];
  postMessage({ width, height, values, black, white, lowest, highest } satisfies Levels, { transfer: [values.buffer] });
});
