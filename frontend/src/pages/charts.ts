// Draws what annotate/web/charts.py describes.
import "./charts.css";
import { Chart, type ChartDataset, Filler, Legend, LinearScale, LineController, LineElement, PointElement, Tooltip } from "chart.js";

type Point = { x: number; y: number; low: number | null; high: number | null; note: string; url: string };
type Series = { name: string; points: Point[]; colour: string; dashed: boolean };
type Description = {
  x_title: string;
  y_title: string;
  series: Series[];
  kind: "line" | "scatter";
  y_range: [number | null, number | null] | null;
  x_names: string[];
};
type Dataset = ChartDataset<"line", Point[]>;

// They stay apart for colour-blind readers.
const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#444444"];
const MOST_MARKED = 40;

Chart.register(Filler, Legend, LinearScale, LineController, LineElement, PointElement, Tooltip);
const page = getComputedStyle(document.body);
Chart.defaults.font.family = page.fontFamily;
Chart.defaults.color = page.getPropertyValue("--muted");
Chart.defaults.borderColor = page.getPropertyValue("--line");

function datasets({ name, points, colour, dashed }: Series, place: number, isLine: boolean): Dataset[] {
  const ink = colour || PALETTE[place % PALETTE.length]!;
  const main: Dataset = {
    label: name,
    data: points,
    showLine: isLine || dashed,
    borderColor: ink,
    backgroundColor: ink,
    borderWidth: 2,
    borderDash: dashed ? [5, 4] : [],
    pointRadius: (isLine ? points.length > MOST_MARKED : dashed) ? 0 : 3,
    clip: 6,
  };
  const bounded = points.filter((point) => point.low !== null);
  const edge = (side: "low" | "high"): Dataset => ({
    data: bounded.map((point) => ({ ...point, y: point[side]! })),
    borderWidth: 0,
    pointStyle: false,
    pointHitRadius: 0,
    backgroundColor: `${ink}22`,
    fill: side === "high" && "-1",
  });
  if (bounded.length === 1) {
    // A band needs two points, so a lone one gets a bar.
    const bar = [...edge("low").data, ...edge("high").data];
    return [main, { ...edge("low"), data: bar, borderWidth: 8, borderColor: `${ink}33` }];
  }
  return bounded.length ? [main, edge("low"), edge("high")] : [main];
}

function describe(name: string, { y, low, high }: Point, hasAxis: boolean): string {
  const figure = (value: number) => Number(value.toPrecision(3)).toString();
  if (!hasAxis) return name;
  return `${name}: ${figure(y)}${low === null || high === null ? "" : ` (${figure(low)} to ${figure(high)})`}`;
}

function named(names: string[]): object {
  if (!names.length) return {};
  const afterBuildTicks = (scale: LinearScale) => (scale.ticks = names.map((_, value) => ({ value })));
  const ticks = { autoSkip: false, callback: (place: number) => names[place] };
  return { min: -0.5, max: names.length - 0.5, grid: { display: false }, afterBuildTicks, ticks };
}

function draw(canvas: HTMLCanvasElement): void {
  const { x_title, y_title, series, kind, y_range, x_names }: Description = JSON.parse(canvas.dataset.chart!);
  const shown = series.filter((each) => each.points.length);
  const sets = series.flatMap((each, place) => (each.points.length ? datasets(each, place, kind === "line") : []));
  const axis = (text: string) => ({ type: "linear" as const, display: Boolean(text), title: { display: true, text } });
  const isWhole = shown.every((each) => each.points.every((point) => Number.isInteger(point.x)));
  new Chart(canvas, {
    type: "line",
    data: { datasets: sets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: kind === "scatter" },
      scales: {
        x: { ...axis(x_title), ticks: { precision: isWhole ? 0 : undefined, maxTicksLimit: 8 }, ...named(x_names) },
        y: { ...axis(y_title), min: y_range?.[0] ?? undefined, max: y_range?.[1] ?? undefined },
      },
      onClick: (_, [hit]) => {
        const url = hit && sets[hit.datasetIndex]!.data[hit.index]!.url;
        if (url) location.assign(url);
      },
      plugins: {
        legend: {
          display: series.length > 1,
          position: "bottom",
          // Hiding a line would leave its band behind.
          ...(sets.length > shown.length && { onClick: () => {} }),
          labels: { usePointStyle: true, boxHeight: 7, filter: (item) => Boolean(item.text) },
        },
        tooltip: {
          filter: (item) => Boolean(item.dataset.label),
          callbacks: {
            title: ([item]) => (item ? (item.raw as Point).note || (x_title && `${x_title}: ${item.label}`) : ""),
            label: (item) => describe(item.dataset.label!, item.raw as Point, Boolean(y_title)),
          },
        },
      },
    },
  });
}

function drawNew(): void {
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected) chart.destroy();
  for (const canvas of document.querySelectorAll<HTMLCanvasElement>("canvas[data-chart]")) {
    if (!Chart.getChart(canvas)) draw(canvas);
  }
}

drawNew();
document.addEventListener("htmx:afterSwap", drawNew);
