// The report's table for one place.

import { make } from "./dom.js";
import { shareText } from "./words.js";

export const MAX_ROWS = 3000;
const DECIMALS = { group: 1, dwell: 1, occupancy: 2 };

function figureText({ role }, value) {
  if (value === null) return role === "watched" ? "?" : "";
  return role === "watched" ? shareText(value) : value.toFixed(DECIMALS[role] ?? 0);
}

function heading({ direction, title }) {
  const lines = title.replace(" (", "\n(");
  return direction && direction !== title ? `${direction}:\n${lines}` : lines;
}

export function figuresTable(section, labels) {
  const columns = section.columns.filter(({ role }) => role !== "cue");
  const startsAges = (column, index) => {
    const before = columns[index - 1];
    return column.role === "group" && (before.role !== "group" || before.direction !== column.direction);
  };
  const row = (label, textOf, attributes = {}, tag = "td") => {
    const cells = columns.map((column, index) =>
      make(tag, startsAges(column, index) ? { class: "divide" } : {}, textOf(column)),
    );
    return make("tr", attributes, make("th", { scope: tag === "td" ? "row" : "col" }, label), ...cells);
  };

  const body = make("tbody", {}, row("Total", (column) => figureText(column, column.total), { class: "total" }));
  if (columns.some(({ bounds }) => bounds)) {
    body.append(row("90% range", ({ bounds }) => bounds?.join(" to ") ?? "", { class: "bounds" }));
  }
  const totals = columns.find(({ role }) => role === "total").values;
  for (let first = 0; first < labels.length && body.childElementCount < MAX_ROWS; first++) {
    if (totals[first] !== null) {
      body.append(row(labels[first], (column) => figureText(column, column.values[first])));
      continue;
    }
    // Periods in a row that were not watched take one line.
    let last = first;
    while (totals[last + 1] === null) last++;
    const text = last > first ? `not watched, ${last - first + 1} periods in a row` : "not watched";
    const cells = [make("th", { scope: "row" }, labels[first]), make("td", { colspan: columns.length }, text)];
    body.append(make("tr", { class: "unwatched" }, ...cells));
    first = last;
  }
  return make("table", {}, make("thead", {}, row("Start", heading, {}, "th")), body);
}
