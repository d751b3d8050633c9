// A slider over the thresholds of the report's sweep. Every figure is a count that evalkit made.

import { data } from "./data.js";
import { html, note, tiles } from "./dom.js";
import { lineChart } from "./line_chart.js";
import { countText, shareText, thresholdText } from "./numbers.js";

const LONGEST_THRESHOLD = 7; // characters, beyond which a heading rounds it

/** A negative number stands for so many repeats of the count before it. */
function unpacked(packed) {
  return packed.flatMap((count, n) => (count < 0 ? Array(-count).fill(packed[n - 1]) : count));
}

/** The sweep's steps and the class's own threshold, each with its counts, in ascending order. */
function allSteps(counts) {
  const tp = unpacked(counts.tp);
  const fp = unpacked(counts.fp);
  const steps = data.sweep.thresholds.map((threshold, n) => ({ threshold, tp: tp[n], fp: fp[n] }));
  const { applied } = counts;
  if (!applied) return steps;
  const others = steps.filter((step) => step.threshold !== applied.threshold);
  return [...others, applied].sort((a, b) => a.threshold - b.threshold);
}

/** All classes share the steps. Of those with equal counts, keep the shortest and the round ones. */
function usefulSteps(steps, applied) {
  const digits = (step) => `${step.threshold}`.length;
  const countsOf = (step) => `${step.tp} ${step.fp}`;
  const shortest = new Map();
  for (const step of steps) {
    const rival = shortest.get(countsOf(step));
    if (!rival || digits(step) <= digits(rival)) shortest.set(countsOf(step), step);
  }
  const isRound = (step) => /^0\.\d$/.test(`${step.threshold}`);
  return steps.filter(
    (step) => shortest.get(countsOf(step)) === step || step.threshold === applied || isRound(step),
  );
}

function withBestF1(steps, support) {
  const f1 = steps.map(({ tp, fp }) => (2 * tp) / (tp + fp + support) || 0);
  return f1.lastIndexOf(Math.max(...f1));
}

/** Its x axis is the slider's, so it shows the scores in detail also where they crowd together. */
function tradeOff(steps, { support, good }) {
  const line = (label, share) => {
    const known = [...steps.keys()].filter((n) => Number.isFinite(share(steps[n])));
    return { label, x: known, y: known.map((n) => share(steps[n])) };
  };
  const lines = [
    line("Precision", ({ tp, fp }) => tp / (tp + fp)),
    line("Recall", ({ tp }) => tp / support),
    line("Good images rejected", ({ fp }) => fp / good),
  ];
  return {
    title: "At each threshold",
    x: {
      label: "Threshold, spaced as on the slider",
      limits: [0, steps.length - 1],
      tickText: (n) => (steps[n] ? thresholdText(steps[n].threshold) : ""),
    },
    y: { label: "Share", limits: [0, 1] },
    lines: lines.filter(({ x }) => x.length),
  };
}

function figuresAt({ tp, fp }, { support, good }) {
  const figures = [
    ["Precision", shareText(tp, tp + fp)],
    ["Recall", shareText(tp, support)],
    ["False positives", countText(fp)],
    ["Missed", countText(support - tp)],
  ];
  if (good) figures.push(["Good images rejected", shareText(fp, good)]);
  else if (data.images) figures.push(["False positives an image", (fp / data.images).toFixed(2)]);
  return figures;
}

export function thresholdView(counts) {
  const applied = counts.applied?.threshold ?? data.sweep.applied;
  const steps = usefulSteps(allSteps(counts), applied);
  const chart = tradeOff(steps, counts);
  const start =
    applied === null
      ? withBestF1(steps, counts.support)
      : steps.findIndex((step) => step.threshold === applied);
  const slider = html("input", {
    type: "range",
    min: 0,
    max: steps.length - 1,
    value: start,
    "aria-label": "Threshold",
  });
  const subject =
    counts.row === null ? "Threshold" : `Threshold of ${data.classes[counts.row].name}:`;
  const title = html("h3");
  const figures = html("div");
  const option = html("code");
  const picture = html("div");

  function show() {
    const step = steps[slider.valueAsNumber];
    const entries = figuresAt(step, counts);
    const isShort = `${step.threshold}`.length <= LONGEST_THRESHOLD;
    title.textContent = `${subject} ${isShort ? step.threshold : thresholdText(step.threshold)}`;
    slider.setAttribute(
      "aria-valuetext",
      [step.threshold, ...entries.map((entry) => entry.join(" "))].join(", "),
    );
    figures.replaceChildren(tiles(entries));
    const at = counts.option.lastIndexOf("{}");
    option.textContent = counts.option.slice(0, at) + step.threshold + counts.option.slice(at + 2);
    picture.replaceChildren(lineChart(chart, slider.valueAsNumber));
  }

  slider.addEventListener("input", show);
  show();
  const notes = [
    applied === null && note("The run applied no threshold here, so it starts at the best F1."),
    note("A threshold that is chosen on this data looks a little better here than on new data."),
  ];
  const apply = html("p", {}, "To get these figures, pass ", option);
  return html(
    "div",
    { class: "flow" },
    html("div", { class: "slider" }, title, slider, figures, apply, notes),
    picture,
  );
}
