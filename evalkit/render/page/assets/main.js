// Adds the charts and controls to a page whose verdict and tables are there already.

import { classPicker } from "./class_picker.js";
import { data } from "./data.js";
import { enhanceCard } from "./gallery.js";
import { asOneTabStop, keepFocusInView } from "./keyboard.js";
import { lineChart } from "./line_chart.js";
import { rowChart } from "./row_chart.js";
import { enhanceTable } from "./tables.js";
import { thresholdView } from "./threshold.js";

function forEach(selector, enhance) {
  for (const element of document.querySelectorAll(selector)) enhance(element);
}

document.documentElement.classList.add("has-script");
keepFocusInView();
forEach(".grid:has(table)", enhanceTable);
forEach(".verdict ul", asOneTabStop);
forEach("[data-chart]", (place) => {
  const chart = data.charts[place.dataset.chart];
  place.append(chart.type === "rows" ? rowChart(chart) : lineChart(chart));
});
// The counts of all classes together come first, if there are any.
forEach("[data-view=threshold]", (place) => place.append(thresholdView(data.sweep.classes[0])));
forEach(".card", enhanceCard);
forEach("[data-view=class]", classPicker);
