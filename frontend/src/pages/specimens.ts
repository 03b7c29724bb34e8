// Ties an analysis's timeline to its video.
import "./specimens.css";

const video = document.querySelector("video");
const skyline = document.querySelector<SVGSVGElement>(".skyline");

if (video && skyline) {
  const seek = (ms: number) => (video.currentTime = (ms + 1) / 1000);
  skyline.addEventListener("click", (event) => {
    const box = skyline.getBoundingClientRect();
    seek(((event.clientX - box.left) / box.width) * skyline.viewBox.baseVal.width);
  });
  for (const button of document.querySelectorAll<HTMLElement>("[data-seek]")) {
    button.addEventListener("click", () => seek(Number(button.dataset.seek)));
  }
  video.addEventListener("timeupdate", () => {
    skyline.querySelector("line")!.setAttribute("transform", `translate(${video.currentTime * 1000})`);
  });
}
