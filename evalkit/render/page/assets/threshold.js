// A slider over the thresholds of the report's sweep. Every figure is a count that evalkit made.

import { data } from "./data.js";
import { html, note, tiles } from "./dom.js";
import { lineChart } from "./line_chart.js";
import { countText, shareText } from "./numbers.js";

/** A negative number stands for so many repeats of the count before it. */
function unpacked(packed) {
  return packed.flatMap((count, n) => (count < 0 ? Array(-count).fill(packed[n - 1]) : count));
}

function tradeOff(thresholds, tp, fp, { support, good }) {
  const line = (label, part, whole) => {
    const known = [...thresholds.keys()].filter((n) => whole(n) > 0);
    return { label, x: known.map((n) => thresholds[n]), y: known.map((n) => part[n] / whole(n)) };
  };
  const lines = [
    line("Precision", tp, (n) => tp[n] + fp[n]),
    line("Recall", tp, () => support),
    line("Good images rejected", fp, () => good),
  ];
  const ends = [thresholds[0], thresholds.at(-1)];
  return {
    title: "At each threshold",
    x: {
      label: "Threshold",
      limits: ends[0] > 0 && ends[0] < 0.01 && ends[1] > 0.99 && ends[1] <= 1 ? [0, 1] : ends,
    },
    y: { label: "Share", limits: [0, 1] },
    lines: lines.filter((own) => own.x.length),
  };
}

export function thresholdView(counts) {
  const { thresholds, applied } = data.sweep;
  const [tp, fp] = [unpacked(counts.tp), unpacked(counts.fp)];
  const chart = tradeOff(thresholds, tp, fp, counts);
  const start = applied === null ? thresholds.length >> 1 : thresholds.indexOf(applied);
  const slider = html("input", {
    type: "range",
    min: 0,
    max: thresholds.length - 1,
    value: start,
    "aria-label": "Threshold",
  });
  const [title, figures, option, picture] = [html("h3"), html("div"), html("code"), html("div")];

  function show() {
    const n = slider.valueAsNumber;
    const threshold = thresholds[n];
    const entries = [
      ["Precision", shareText(tp[n], tp[n] + fp[n])],
      ["Recall", shareText(tp[n], counts.support)],
      ["False positives", countText(fp[n])],
      ["Missed", countText(counts.support - tp[n])],
    ];
    if (counts.good) entries.push(["Good images rejected", shareText(fp[n], counts.good)]);
    else if (data.images)
      entries.push(["False positives an image", (fp[n] / data.images).toFixed(2)]);
    title.textContent = `Threshold ${threshold}`;
    slider.setAttribute(
      "aria-valuetext",
      [threshold, ...entries.map((entry) => entry.join(" "))].join(", "),
    );
    figures.replaceChildren(tiles(entries));
    const at = counts.option.lastIndexOf("{}");
    option.textContent = counts.option.slice(0, at) + threshold + counts.option.slice(at + 2);
    picture.replaceChildren(lineChart(chart, threshold));
  }

  slider.addEventListener("input", show);
  show();
  const advice = note(
    "A threshold that is chosen on this data looks a little better here than on new data.",
  );
  const apply = html("p", {}, "To get these figures, pass ", option);
  return html(
    "div",
    { class: "flow" },
    html("div", { class: "slider" }, title, slider, figures, apply, advice),
    picture,
  );
}
