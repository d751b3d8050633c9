// Sorting and filtering the tables that the page was written with.

import { data } from "./data.js";
import { html } from "./dom.js";
import { recall, remember } from "./history.js";
import { asOneTabStop } from "./keyboard.js";
import { classInHref } from "./links.js";
import { countText, numberIn } from "./numbers.js";
import { matching } from "./search.js";

const FILTERED_FROM = 13;
const compareTexts = new Intl.Collator("en", { numeric: true }).compare;

/** The tables that have rows for single classes, each with all its rows. */
export const classTables = [];

function readRow(element, isByClass) {
  const link = element.querySelector("a[href^='#class=']");
  const row = isByClass ? classInHref(link?.getAttribute("href")) : null;
  return {
    element,
    row,
    texts: [...element.cells].map((cell) => cell.textContent.trim()),
    lacksTruth: row !== null && !data.classes[row].support,
  };
}

/** Classes without truth and undefined values go last in both directions. */
function sorted(rows, { column, sign }, isText) {
  const keyed = rows.map((row) => {
    const text = row.texts[column];
    const key = isText ? text : numberIn(text);
    return { row, key, isUndefined: isText ? text === "" || text === "-" : Number.isNaN(key) };
  });
  const compare = isText ? compareTexts : (a, b) => a - b || 0;
  keyed.sort(
    (a, b) =>
      a.row.lacksTruth - b.row.lacksTruth ||
      a.isUndefined - b.isUndefined ||
      sign * compare(a.key, b.key),
  );
  return keyed.map(({ row }) => row);
}

export function enhanceTable(grid) {
  const table = grid.querySelector("table");
  const [body] = table.tBodies;
  const headings = [...table.tHead.rows[0].cells];
  const isText = headings.map((heading) => heading.classList.contains("text"));
  const title = grid.querySelector("h3")?.textContent ?? "";
  const isByClass = "byClass" in grid.dataset;
  const rows = [...body.rows].map((element) => readRow(element, isByClass));
  if (isByClass)
    classTables.push({ grid, title, header: headings.map((h) => h.textContent), isText, rows });
  asOneTabStop(body);
  if (rows.length < 2 || grid.classList.contains("matrix")) return;

  const input = html("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter: ${title}`,
  });
  const count = html("span", { class: "note", role: "status" }, `${countText(rows.length)} rows`);
  let order = null;

  function show() {
    // The best matches come first, unless the reader has chosen an order.
    const found = matching(rows, (row) => row.texts.filter((_, n) => isText[n]), input.value);
    const shown = order ? sorted(found, order, isText[order.column]) : found;
    body.replaceChildren(...shown.map((row) => row.element));
    const part = input.value.trim() ? `${countText(shown.length)} of ` : "";
    count.textContent = `${part}${countText(rows.length)} rows`;
    headings.forEach((heading, column) => {
      if (order?.column !== column) heading.removeAttribute("aria-sort");
      else heading.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    });
    asOneTabStop(body);
  }

  function change() {
    show();
    table.parentNode.scrollTop = 0;
    remember(grid.id, { order, filter: input.value });
  }

  headings.forEach((heading, column) => {
    heading.append(html("button", { type: "button" }, heading.firstChild));
    heading.addEventListener("click", () => {
      order = { column, sign: order?.column === column ? -order.sign : 1 };
      change();
    });
  });
  input.addEventListener("input", change);
  if (rows.length >= FILTERED_FROM)
    table.parentNode.before(html("p", { class: "filter" }, input, count));
  recall(grid.id, (saved) => {
    if (!saved && !order && !input.value) return;
    [order, input.value] = [saved?.order ?? null, saved?.filter ?? ""];
    show();
  });
}

/** A plain table, from rows of texts or elements. */
export function smallTable(title, header, isText, rows) {
  const cell = (tag) => (content, n) =>
    html(tag, { class: isText[n] ? "text" : undefined }, content);
  const table = html(
    "table",
    {},
    html("thead", {}, html("tr", {}, header.map(cell("th")))),
    html(
      "tbody",
      {},
      rows.map((row) => html("tr", {}, row.map(cell("td")))),
    ),
  );
  const frame = html(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": title },
    table,
  );
  return html("div", { class: "grid" }, html("h3", {}, title), frame);
}
