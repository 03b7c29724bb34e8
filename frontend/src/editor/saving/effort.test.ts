import { expect, test } from "vitest";
import { Effort } from "./effort";

test("a break is not counted, and nothing is reported twice", () => {
  const effort = new Effort();
  for (const second of [100, 102, 110, 400, 401]) effort.note(second * 1000);
  effort.clicks = 2;
  expect(effort.take({ active_ms: 500, clicks: 1 })).toEqual({ active_ms: 11_500, clicks: 3 });
  expect(effort.take()).toEqual({ active_ms: 0, clicks: 0 });
});
