// A bar for each period, stacked by age group. A line's "in" rises from the axis, and its "out" hangs below it.

import { make } from "./dom.js";

const LEFT = 38;
const TOP = 8;
const HEIGHT = 170;
const LABEL_HEIGHT = 22;
const PIXELS_PER_LETTER = 7;
const MAX_BAR_WIDTH = 130;
const COLORS = 8;

function swatch(kind, text) {
  const square = make("svg", { width: 10, height: 10 }, make("rect", { class: kind, width: 10, height: 10 }));
  return make("span", {}, square, text);
}

function scale(columns) {
  const totals = columns.filter((column) => column.role === "total").flatMap((column) => column.values);
  const most = totals.reduce((highest, value) => Math.max(highest, value ?? 0), 1);
  const isMirrored = columns.some((column) => column.direction === "out");
  const reach = isMirrored ? HEIGHT / 2 : HEIGHT;
  return { most, isMirrored, axis: TOP + reach, pixelsEach: reach / most };
}

function ticks({ most, isMirrored, axis }) {
  const tick = (y, text) => make("text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, text);
  const nodes = [tick(TOP, most), tick(axis, 0)];
  if (isMirrored) nodes.push(tick(TOP + HEIGHT / 4, "in"), tick(axis + HEIGHT / 4, "out"), tick(TOP + HEIGHT, most));
  return nodes;
}

function timeLabels(labels, barWidth, width) {
  const labelWidth = PIXELS_PER_LETTER * (labels[0].length + 2);
  const nodes = [];
  for (let row = 0; row < labels.length; row += Math.ceil(labelWidth / barWidth)) {
    const x = LEFT + row * barWidth;
    if (row === 0 || x + labelWidth < width + 14) nodes.push(make("text", { x, y: TOP + HEIGHT + 16 }, labels[row]));
  }
  return nodes;
}

export function chart({ columns }, labels, width) {
  const stacked = columns.filter(({ role }) => role === "group" || role === "unknown");
  const titles = [...new Set(stacked.map(({ title }) => title))];
  const kindOf = ({ role, title }) => (role === "unknown" ? role : `color${titles.indexOf(title) % COLORS}`);
  const watched = columns.find(({ role }) => role === "watched").values;
  const barWidth = Math.min((width - LEFT) / labels.length, MAX_BAR_WIDTH);
  const { axis, pixelsEach, ...rest } = scale(columns);

  const picture = make("svg", { width, height: TOP + HEIGHT + LABEL_HEIGHT, role: "img" });
  picture.setAttribute("aria-label", "A chart of the table below");
  labels.forEach((label, row) => {
    const x = LEFT + row * barWidth;
    const unwatched = 1 - (watched[row] ?? 1);
    const gap = { class: "gap", x, y: TOP, width: barWidth, height: HEIGHT, "fill-opacity": unwatched };
    if (unwatched) picture.append(make("rect", gap));
    const reached = { up: 0, down: 0 };
    for (const column of stacked.filter(({ values }) => values[row])) {
      const height = column.values[row] * pixelsEach;
      const way = column.direction === "out" ? "down" : "up";
      const y = way === "down" ? axis + reached.down + 1 : axis - reached.up - height;
      reached[way] += height;
      const tip = make("title", {}, `${label}, ${column.title}: ${column.values[row]}`);
      const box = { x: x + 0.12 * barWidth, y, width: 0.76 * barWidth, height };
      picture.append(make("rect", { class: `bar ${kindOf(column)}`, ...box }, tip));
    }
  });
  picture.append(make("line", { class: "axis", x1: LEFT, x2: width, y1: axis + 0.5, y2: axis + 0.5 }));
  picture.append(...ticks({ axis, ...rest }), ...timeLabels(labels, barWidth, width));

  const keys = titles.map((title) => swatch(kindOf(stacked.find((column) => column.title === title)), title));
  return [picture, make("div", { class: "legend" }, ...keys, swatch("gap", "not watched"))];
}
