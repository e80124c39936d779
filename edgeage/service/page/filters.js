// The form above the report, and the questions that it stands for.

import { choose, chosen } from "./address.js";
import { poll } from "./api.js";
import { $, fill, make, on } from "./dom.js";
import { daysBefore } from "./words.js";

const USUAL_PERIODS = { today: "hour", yesterday: "hour", 7: "day", 30: "day", all: "day" };

// The service's time zone, its date, and its age groups.
export const defaults = {};
let names = { sources: [], lines: [], zones: [] };
const lastShown = {};

export const storeIsEmpty = () => !names.sources.length;

export function dates() {
  const range = chosen("range");
  if (range === "dates") return { since: chosen("from"), until: chosen("to") };
  if (range === "today" || range === "yesterday") {
    const day = daysBefore(defaults.today, range === "today" ? 0 : 1);
    return { since: day, until: day };
  }
  if (range === "7" || range === "30") return { since: daysBefore(defaults.today, range - 1), until: defaults.today };
  return {};
}

export const visitQuestion = () => ({ ...dates(), source: chosen("source") });
export const countQuestion = () => ({ ...visitQuestion(), by: chosen("by"), groups: chosen("groups") });

// From "line:door" or "zone:till".
export function place() {
  const [, kind = "view", name = null] = /^(line|zone):(.*)$/s.exec(chosen("place")) ?? [];
  return { kind, name };
}

export async function refreshFilters() {
  const [newDefaults, newNames] = await Promise.all([poll("v1/defaults"), poll("v1/names")]);
  Object.assign(defaults, newDefaults);
  names = newNames;
  for (const node of document.querySelectorAll(".timezone")) node.textContent = defaults.timezone;
  showFilters();
}

function offer(id, choices) {
  const isOffered = choices.some(([value]) => value === chosen(id));
  const all = isOffered ? choices : [...choices, [chosen(id), chosen(id)]];
  fill($(id), all.map(([value, label]) => make("option", { value }, label)));
}

export function showFilters() {
  offer("source", [["", "All"], ...names.sources.map((name) => [name, name])]);
  const lines = names.lines.map((name) => [`line:${name}`, `Line ${name}`]);
  const zones = names.zones.map((name) => [`zone:${name}`, `Zone ${name}`]);
  offer("place", [["", "In view"], ...lines, ...zones]);
  for (const id of ["range", "by", "source", "place"]) {
    if ($(id).value !== chosen(id)) $(id).value = chosen(id);
  }
  for (const id of ["from", "to", "groups", "age"]) {
    const value = chosen(id) || (defaults[id] ?? "");
    if (value !== lastShown[id]) $(id).value = value; // otherwise it holds what is being typed
    lastShown[id] = value;
  }
  for (const label of document.querySelectorAll(".date")) {
    label.hidden = chosen("range") !== "dates";
    label.control.disabled = label.hidden; // or what was left in it would be checked too
  }
}

for (const id of ["by", "source", "place"]) on(id, "change", () => choose({ [id]: $(id).value }));

on("range", "change", () => {
  const range = $("range").value;
  const { since = "", until = "" } = dates();
  if (range === "dates") choose({ range, from: since, to: until });
  else choose({ range, from: "", to: "", by: USUAL_PERIODS[range] });
});

// Whatever the user asks for goes by the dates and groups in sight. Returns whether they could be taken.
export function applyTyped(further = {}) {
  const [from, to] = ["from", "to"].map((id) => ($(id).disabled ? "" : $(id).value));
  $("to").setCustomValidity(to && to < from ? "The last day is before the first." : "");
  if (!$("filters").reportValidity()) return false;
  const groups = $("groups").value.trim();
  choose({ from, to, groups: groups === defaults.groups ? "" : groups, ...further });
  return true;
}

on("filters", "submit", () => applyTyped());
