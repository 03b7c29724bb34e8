// Frame stepping on a recording's page.
import "./recording.css";
import { clock, part } from "../editor/dom";
import { clamp } from "../editor/geometry";
import { get } from "../editor/http";

async function stepThrough(video: HTMLVideoElement): Promise<void> {
  const form = part<HTMLFormElement>("#stepping");
  const { times_ms: times } = await get<{ times_ms: number[] }>(video.dataset.times!);
  const indexAt = (ms: number) => Math.max(times.findLastIndex((time) => time <= ms), 0);
  const current = () => indexAt(video.currentTime * 1000);

  function show(): void {
    const index = current();
    part<HTMLInputElement>("[name=time_ms]", form).value = String(times[index]);
    part("output", form).textContent = `${clock(times[index]!)} · frame ${index + 1} of ${times.length}`;
  }

  function go(index: number): void {
    video.pause();
    // A millisecond in, so that rounding cannot land on the frame before.
    video.currentTime = (times[clamp(index, 0, times.length - 1)]! + 1) / 1000;
    show();
  }

  video.addEventListener("timeupdate", show);
  form.addEventListener("submit", show);
  form.addEventListener("click", ({ target }) => {
    const step = (target as Element).closest<HTMLElement>("[data-step]")?.dataset.step;
    if (step) go(current() + Number(step));
  });
  document.addEventListener("keydown", (event) => {
    const step = { d: -1, f: 1 }[event.key];
    if (step && !event.ctrlKey && !event.metaKey && !(event.target as Element).matches("input, select")) go(current() + step);
  });
  const bar = part<SVGSVGElement>(".timeline");
  bar.addEventListener("click", (event) => {
    const { left, width } = bar.getBoundingClientRect();
    go(indexAt(((event.clientX - left) / width) * times.at(-1)!));
  });
  go(indexAt(Number(new URLSearchParams(location.search).get("at"))));
}

const video = document.querySelector("video");
if (video) void stepThrough(video);
