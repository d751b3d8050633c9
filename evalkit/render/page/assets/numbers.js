// Showing numbers, and placing them on an axis.

const PREFIXES = [
  [1e12, " T"],
  [1e9, " G"],
  [1e6, " M"],
];

export function countText(count) {
  return count.toLocaleString("en-US");
}

/** Like the tables, it never rounds a share to a perfect 0 or 1. */
export function shareText(part, whole) {
  if (!whole) return "-";
  const share = part / whole;
  if (share > 0 && share < 0.0005) return "<0.001";
  return share < 1 && share >= 0.9995 ? ">0.999" : share.toFixed(3);
}

/** The number with which a cell begins, or NaN. */
export function numberIn(text) {
  const found = /^([-+]?[\d,.]+(?:e[-+]?\d+)?)( [MGT]\b)?/.exec(text);
  const [factor] = PREFIXES.find(([, prefix]) => prefix === found?.[2]) ?? [1];
  return found ? Number.parseFloat(found[1].replaceAll(",", "")) * factor : Number.NaN;
}

/** Three significant digits, and more if that would round a threshold to 1. */
export function thresholdText(value) {
  const nines = value > 0 && value < 1 ? Math.floor(-Math.log10(1 - value)) : 0;
  if (nines >= 5) return `1 − ${(1 - value).toPrecision(1)}`;
  return Math.abs(value) >= 1000
    ? tickText(value)
    : `${Number(value.toPrecision(Math.max(3, nines + 2)))}`;
}

export function tickText(value) {
  const [factor, prefix] = PREFIXES.find(([least]) => Math.abs(value) >= least) ?? [1, ""];
  return (value / factor + 0).toLocaleString("en-US", { maximumSignificantDigits: 4 }) + prefix;
}

function evenTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((n) => n * power).find((size) => (high - low) / size <= most);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, n) => (first + n) * step);
}

function logTicks(low, high, most) {
  if (high < 10 * low) return evenTicks(low, high, most - 1);
  const first = Math.floor(Math.log10(low));
  const powers = Array.from({ length: Math.log10(high) - first + 1 }, (_, n) => 10 ** (first + n));
  const ticks = high < 300 * low ? powers.flatMap((power) => [power, 3 * power]) : powers;
  return ticks.filter((tick) => tick >= low && tick <= high);
}

/** `at(value)` runs from `start` to `stop` over the axis's limits. */
export function scale({ limits: [low, top], log }, start, stop, mostTicks) {
  const high = top > low ? top : low + Math.max(Math.abs(low), 1);
  const spread = log ? Math.log : (value) => value;
  const factor = (stop - start) / (spread(high) - spread(low));
  return {
    at: (value) => Number((start + (spread(value) - spread(low)) * factor).toFixed(2)),
    ticks: (log ? logTicks : evenTicks)(low, high, mostTicks),
  };
}
