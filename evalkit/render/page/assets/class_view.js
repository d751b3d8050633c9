// Everything that the report knows about one class.

import { data } from "./data.js";
import { html, note, tiles } from "./dom.js";
import { lineChart } from "./line_chart.js";
import { countText, shareText } from "./numbers.js";
import { rowChart } from "./row_chart.js";
import { classTables, smallTable } from "./tables.js";
import { thresholdView } from "./threshold.js";

/** Its rows of the page's tables: the metrics as tiles, and the others as they are. */
function ownRows(row) {
  const [metrics, others] = [[], []];
  for (const { grid, title, header, isText, rows } of classTables) {
    const own = rows.filter((entry) => entry.row === row).map((entry) => entry.texts);
    if (!own.length) continue;
    if (grid.closest("#classes"))
      metrics.push(tiles(header.map((name, n) => [name, own[0][n]]).slice(1)));
    else others.push(smallTable(title, header, isText, own));
  }
  return { metrics, others };
}

function ownCurve(name, row) {
  const chart = data.charts[name];
  const line = chart && [...chart.lines, ...chart.others].find((own) => own.row === row);
  return (
    line &&
    lineChart({
      ...chart,
      title: chart.title.split(":")[0],
      lines: [{ ...line, row: null }],
      others: [],
    })
  );
}

/** Its row of the confusion matrix if `side` is 0, and its column if 1. */
function confusedWith(row, side) {
  const { cells, rows, others, background } = data.confusion;
  const own = rows.indexOf(row);
  const found = [];
  let total = 0;
  for (let n = 0; n < cells.length; n += 3) {
    if (cells[n + side] !== own) continue;
    total += cells[n + 2];
    if (cells[n + 1 - side] !== own) found.push([cells[n + 1 - side], cells[n + 2]]);
  }
  const nothing = side ? "(nothing: a false alarm)" : "(nothing: missed)";
  const entry = ([label, count]) => ({
    label: label === background ? nothing : (others[label] ?? data.classes[rows[label]].name),
    row: rows[label],
    value: count / total,
    text: `${shareText(count, total)} (${countText(count)})`,
  });
  return rowChart({
    title: side ? "What is taken for it" : "What it is taken for",
    measure: `Share of the ${countText(total)} ${side ? "that are predicted" : "in the ground truth"}`,
    mark: "bar",
    is_share: true,
    rows: found.sort((a, b) => b[1] - a[1]).map(entry),
    empty: total
      ? "Nothing else."
      : side
        ? "It is never predicted."
        : "It is not in the ground truth.",
  });
}

function ownSlices(row) {
  const { measure, is_share, names, classes } = data.slices;
  const { count, weakest, failing } = classes[row];
  const entry = ([slice, value, text, support, interval]) => ({
    label: `${names[slice]} (${countText(support)})`,
    value,
    text,
    interval,
    ...(failing.includes(slice) && { tone: "bad", remark: "fails a gate" }),
  });
  const part =
    weakest.length < count
      ? `the ${weakest.length} weakest of ${countText(count)}`
      : "the weakest first";
  return rowChart({
    title: `${measure} by slice: ${part}`,
    measure,
    mark: "bar",
    is_share,
    rows: weakest.map(entry),
  });
}

/** A sample's name, as a link if the page has its picture. */
function sampleCell(name) {
  const cards = [...document.querySelectorAll(".card")];
  const card = name && cards.find(({ dataset }) => dataset.sample === name);
  return card ? html("a", { href: `#${card.id}` }, name) : name;
}

function ownExamples(row) {
  if (!data.examples)
    return note(
      "For a class's worst examples and thresholds, evaluate with -o page.html or --errors.",
    );
  const { header, numeric, rows } = data.examples;
  if (!rows[row]) return note("No mistakes are listed for this class.");
  return smallTable(
    "Its worst examples",
    header,
    numeric.map((is) => !is),
    rows[row].map(([sample, ...rest]) => [sampleCell(sample), ...rest]),
  );
}

function ownThreshold(row) {
  if (!data.sweep || data.sweep.classes.length < 2) return null;
  const counts = data.sweep.classes.find((own) => own.row === row);
  return html(
    "div",
    { id: "class-threshold" },
    counts ? thresholdView(counts) : note("This class has no scores to choose a threshold for."),
  );
}

export function classView(row) {
  const { name, id } = data.classes[row];
  const { metrics, others } = ownRows(row);
  const bars = data.confusion ? [confusedWith(row, 0), confusedWith(row, 1)] : [];
  if (data.slices) bars.push(ownSlices(row));
  return html(
    "div",
    {},
    html(
      "h3",
      { class: "class-name", tabindex: -1 },
      html("span", {}, name),
      name !== id && html("small", {}, ` id ${id}`),
    ),
    html("div", { class: "summary" }, metrics),
    html(
      "div",
      { class: "flow" },
      bars.length > 0 && html("div", { class: "stack" }, bars),
      ownCurve("pr", row),
      ownCurve("roc", row),
      (data.examples || data.isScored) && ownExamples(row),
      ownThreshold(row),
      others,
    ),
  );
}
