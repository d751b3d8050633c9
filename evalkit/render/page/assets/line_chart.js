// A LineChart of charts/kinds.py. Each named line has its own dashes as well as its own colour.

import { html, note, svg } from "./dom.js";
import { classHref, classLink } from "./links.js";
import { scale, tickText } from "./numbers.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 290, 54, 404, 10, 246];
const DASHES = ["none", "8 3", "2 2", "10 3 2 3", "5 5", "14 3"];

function lineStyle(n) {
  return { class: "curve", stroke: `var(--c${n})`, "stroke-dasharray": DASHES[n] };
}

export function legendEntry(style, ...label) {
  const sample = svg("line", { x1: 2, x2: 32, y1: 7, y2: 7, ...style });
  return html("span", {}, svg("svg", { class: "swatch", "aria-hidden": true }, sample), label);
}

function axes(chart, x, y) {
  const text = (content, place) => svg("text", { "text-anchor": "middle", ...place }, content);
  const gridline = (x1, y1, x2, y2) => svg("line", { class: "gridline", x1, y1, x2, y2 });
  return [
    x.ticks.map((tick) => [
      gridline(x.at(tick), TOP, x.at(tick), BOTTOM),
      text((chart.x.tickText ?? tickText)(tick), { x: x.at(tick), y: BOTTOM + 16 }),
    ]),
    y.ticks.map((tick) => [
      gridline(LEFT, y.at(tick), RIGHT, y.at(tick)),
      text(tickText(tick), { x: LEFT - 6, y: y.at(tick) + 4, "text-anchor": "end" }),
    ]),
    text(chart.x.label, { x: (LEFT + RIGHT) / 2, y: HEIGHT - 8 }),
    text(chart.y.label, { transform: `translate(12 ${(TOP + BOTTOM) / 2}) rotate(-90)` }),
  ];
}

function pathOf(line, steps, x, y) {
  const parts = line.x.map((value, n) => {
    const [across, up] = [x.at(value), y.at(line.y[n])];
    if (!n) return `M${across} ${up}`;
    return { pre: `V${up}H${across}`, post: `H${across}V${up}` }[steps] ?? `L${across} ${up}`;
  });
  return parts.join("");
}

/** Numbered in the chart and named in the legend, so that names cannot overlap. */
function numberedPoint(point, n, x, y) {
  const [cx, cy] = [x.at(point.x), y.at(point.y)];
  const shape =
    point.tone === "bad"
      ? svg("rect", { class: "mark", x: cx - 8, y: cy - 8, width: 16, height: 16 })
      : svg("circle", { class: "mark", cx, cy, r: 9 });
  const number = svg(
    "text",
    { class: "number", x: cx, y: cy + 4, "text-anchor": "middle" },
    `${n + 1}`,
  );
  return svg("g", { class: point.tone }, svg("title", {}, point.label), shape, number);
}

/** `marker` is an x at which to draw an upright line. */
export function lineChart(chart, marker) {
  const { lines = [], others = [], points = [], bars = [], limits = [] } = chart;
  const [x, y] = [scale(chart.x, LEFT, RIGHT, 5), scale(chart.y, BOTTOM, TOP, 5)];
  const guide = (x1, y1, x2, y2, style) => svg("line", { class: "guide", x1, y1, x2, y2, style });
  const bar = ([from, to, height]) =>
    svg("rect", {
      class: lines.length ? "area" : "mark",
      x: x.at(from),
      width: x.at(to) - x.at(from),
      y: y.at(height),
      height: BOTTOM - y.at(height),
    });
  const limitLine = ({ axis, value }) =>
    axis === "x"
      ? svg("line", { class: "limit", x1: x.at(value), x2: x.at(value), y1: TOP, y2: BOTTOM })
      : svg("line", { class: "limit", x1: LEFT, x2: RIGHT, y1: y.at(value), y2: y.at(value) });
  const other = (line) => {
    const d = pathOf(line, chart.steps, x, y);
    const paths = ["target", "other"].map((name) => svg("path", { class: name, d }));
    return svg(
      "a",
      { href: classHref(line.row), tabindex: -1 },
      svg("title", {}, line.label),
      paths,
    );
  };
  const named = (line, n) => [
    line.chance && guide(LEFT, y.at(line.chance), RIGHT, y.at(line.chance), `stroke: var(--c${n})`),
    svg(
      "path",
      { d: pathOf(line, chart.steps, x, y), ...lineStyle(n) },
      svg("title", {}, line.label),
    ),
    line.x.length === 1 &&
      svg("circle", { cx: x.at(line.x[0]), cy: y.at(line.y[0]), r: 3, fill: `var(--c${n})` }),
  ];
  const plot = svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": chart.title },
    axes(chart, x, y),
    bars.map(bar),
    chart.diagonal && guide(LEFT, BOTTOM, RIGHT, TOP),
    others.map(other),
    lines.map(named),
    limits.map(limitLine),
    points.map((point, n) => numberedPoint(point, n, x, y)).reverse(),
    marker !== undefined &&
      svg("line", { class: "interval", x1: x.at(marker), x2: x.at(marker), y1: TOP, y2: BOTTOM }),
  );
  const dotted = chart.diagonal || (lines.some((line) => line.chance) && "chance");
  const legend = html(
    "p",
    { class: "legend" },
    lines.map((line, n) => legendEntry(lineStyle(n), classLink(line.row, line.label))),
    dotted && legendEntry({ class: "guide" }, dotted),
    chart.bars_label &&
      legendEntry({ stroke: "var(--faint)", "stroke-width": 10, opacity: 0.4 }, chart.bars_label),
    limits.map(({ label }) => legendEntry({ class: "limit" }, label)),
    points.map((point, n) =>
      html(
        "span",
        { class: point.tone },
        html("b", {}, `${n + 1}`),
        ` ${point.label} `,
        html("em", {}, point.remark),
      ),
    ),
  );
  const hint =
    others.length > 0 &&
    note("Point at a grey line for its name, and click it to open that class.");
  return html(
    "figure",
    { class: "chart" },
    html("figcaption", {}, chart.title),
    plot,
    legend,
    hint,
  );
}
