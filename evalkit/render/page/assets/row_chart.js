// A RowChart of charts/kinds.py. Labels are ordinary text, so a long name wraps and is never cut.

import { html, note, svg } from "./dom.js";
import { asOneTabStop } from "./keyboard.js";
import { legendEntry } from "./line_chart.js";
import { classLink } from "./links.js";
import { countText, scale, tickText } from "./numbers.js";

const FIRST_ROWS = 15;

function rowScale({ mark, is_share, limits = [] }, rows) {
  const values = rows.flatMap((row) =>
    [row.value ?? [], row.interval ?? [], row.points ?? []].flat(),
  );
  values.push(...limits.map((limit) => limit.value));
  if (mark !== "dot" || !values.length) values.push(0);
  if (is_share) values.push(1);
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const room = mark === "bar" ? 0 : 0.06 * (high - low) || 0.01;
  const { at, ticks } = scale({ limits: [low - room, high + room] }, 0, 100, 4);
  return { at, ticks, percent: (value) => `${at(value)}%` };
}

function rowMarks(row, { mark, limits = [] }, { at, ticks, percent }) {
  const upright = (value, name, y1, y2) =>
    svg("line", { class: name, x1: percent(value), x2: percent(value), y1, y2 });
  const dot = (value, name, r) => svg("circle", { class: name, cx: percent(value), cy: 10, r });
  const marks = ticks.map((tick) => upright(tick, tick === 0 ? "zero" : "gridline", -1, 21));
  if (mark === "bar" && row.value !== null) {
    const [x, width] = [percent(Math.min(row.value, 0)), `${Math.abs(at(row.value) - at(0))}%`];
    marks.push(svg("rect", { class: "mark", x, width, y: 3, height: 14 }));
  }
  marks.push(limits.map(({ value }) => upright(value, "limit", -1, 21)));
  marks.push((row.points ?? []).map((value) => dot(value, "single", 3)));
  if (row.interval) {
    const [x1, x2] = row.interval.map(percent);
    marks.push(svg("line", { class: "interval", x1, x2, y1: 10, y2: 10 }));
    marks.push(row.interval.map((end) => upright(end, "interval", 6, 14)));
  }
  if (mark !== "bar" && row.value !== null) marks.push(dot(row.value, "mark", 5));
  const bounds = row.interval && `95% interval: ${row.interval.map(tickText).join(" to ")}`;
  const about = bounds ? { role: "img", "aria-label": bounds } : { "aria-hidden": true };
  return svg("svg", about, bounds && svg("title", {}, bounds), marks);
}

export function rowChart(chart) {
  const list = html("div", { class: "bars" });
  const more = html("button", { type: "button", class: "button" });
  // Whatever fails a gate or got worse is shown at once.
  const first = Math.max(
    FIRST_ROWS,
    Math.min(chart.rows.findLastIndex((r) => r.tone === "bad") + 1, 40),
  );

  function show(isWhole) {
    const rows = isWhole ? chart.rows : chart.rows.slice(0, first);
    const axis = rowScale(chart, rows);
    const line = (row) =>
      html(
        "div",
        { class: row.tone },
        html("span", { class: "label" }, classLink(row.row, row.label)),
        rowMarks(row, chart, axis),
        html("span", { class: "value" }, `${row.text} `, row.remark && html("em", {}, row.remark)),
      );
    const tick = (value) =>
      svg("text", { x: axis.percent(value), y: 14, "text-anchor": "middle" }, tickText(value));
    const bounded = rows.some((row) => row.interval) ? ", with 95% intervals" : "";
    list.replaceChildren(
      ...rows.map(line),
      html(
        "div",
        { "aria-hidden": true },
        html("span"),
        svg("svg", {}, axis.ticks.map(tick)),
        html("span"),
      ),
      html("span", { class: "measure note" }, chart.measure + bounded),
    );
    asOneTabStop(list);
    more.textContent = isWhole
      ? `Show the first ${first}`
      : `Show all ${countText(chart.rows.length)}`;
    more.onclick = () => show(!isWhole);
  }

  const caption = html("figcaption", {}, chart.title);
  if (!chart.rows.length)
    return html("figure", { class: "chart" }, caption, note(chart.empty ?? "None."));
  show(false);
  const limits = (chart.limits ?? []).map(({ label }) => legendEntry({ class: "limit" }, label));
  const legend = limits.length > 0 && html("p", { class: "legend" }, limits);
  return html(
    "figure",
    { class: "chart" },
    caption,
    list,
    legend,
    chart.rows.length > first && more,
  );
}
