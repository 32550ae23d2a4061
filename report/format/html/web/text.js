// Numbers in words, as the text report spells them.

const GROUPED = new Intl.NumberFormat("en-US");

const number = (value) => GROUPED.format(value);
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

function count(value, noun) {
  const plural = /(s|ch)$/.test(noun) ? "es" : "s";
  return `${number(value)} ${noun}${value === 1 ? "" : plural}`;
}

function size(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024,
    unit = 0;
  for (; value >= 1023.5; unit++) value /= 1024;
  return `${value.toFixed(value < 99.95 ? 1 : 0)} ${"KMGTPE"[unit]}iB`;
}

const amount = (bytes, blocks) => `${size(bytes)} in ${count(blocks, "block")}`;

const TIME_UNITS = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

const timeUnit = (ns) => TIME_UNITS.find(([unit]) => ns >= unit) ?? TIME_UNITS.at(-1);

function duration(ns) {
  const [unit, name] = timeUnit(ns);
  return `${Number((ns / unit).toPrecision(3))} ${name}`;
}

// Rounds down, so that one miss never reads as 100%.
function percent(part, whole) {
  const tenths = whole ? Math.floor((part * 1000) / whole) : 0;
  if (part && !tenths) return "<0.1%";
  return tenths === 1000 ? "100%" : `${(tenths / 10).toFixed(1)}%`;
}

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
