// The report: totals for every place, a chart and a table for the chosen one, and the downloads.

import { ask } from "./api.js";
import { chart } from "./chart.js";
import { $, complaint, fill, make, note, show } from "./dom.js";
import { MAX_ROWS, figuresTable } from "./figures.js";
import { applyTyped, countQuestion, dates, place, visitQuestion } from "./filters.js";
import { clockText, counted, dateText, dayText, durationText, momentText, offsetText, shareText } from "./words.js";

const PARTS = ["counts", "figures", "remarks"];
const REST_FACTOR = 20;
let shown = null; // the report, and the question that it answers
let latest = null; // the newest request

const totalOf = ({ columns }, role, direction = null) =>
  columns.find((column) => column.role === role && column.direction === direction).total;

function periodLabels({ by, edges }) {
  const starts = edges.slice(0, -1);
  const dayLabel = starts[0].slice(0, 4) === starts.at(-1).slice(0, 4) ? dayText : dateText;
  if (by === "day" || by === "week") return starts.map(dayLabel);
  const isOneDay = starts[0].slice(0, 10) === starts.at(-1).slice(0, 10);
  const labels = starts.map((start) => (isOneDay ? clockText(start) : `${dayLabel(start)} ${clockText(start)}`));
  // When clocks go back, a time that comes twice has its offset.
  const counts = new Map();
  for (const label of labels) counts.set(label, (counts.get(label) ?? 0) + 1);
  return labels.map((label, row) => (counts.get(label) > 1 ? `${label} (${offsetText(starts[row])})` : label));
}

function tile(section) {
  const title = section.name === null ? "In view" : `${section.kind === "line" ? "Line" : "Zone"} ${section.name}`;
  const visits = totalOf(section, "total", section.kind === "line" ? "in" : null);
  const share = totalOf(section, "watched");
  let figure = "not watched";
  const details = [];
  if (visits !== null) {
    figure = section.kind === "line" ? `${visits} in, ${totalOf(section, "total", "out")} out` : counted(visits, "visit");
    if (section.kind === "zone" && visits) details.push(`mean dwell ${durationText(totalOf(section, "dwell"))}`);
    if (share !== null) details.push(`${shareText(share)} watched (${durationText(section.watched_seconds)})`);
  }
  return make("div", { class: "tile" }, make("span", {}, title), make("strong", {}, figure), make("span", {}, details.join(", ")));
}

function remarks(section) {
  const byCue = new Map();
  let unknown = 0;
  for (const { role, title, total } of section.columns) {
    if (role === "cue") byCue.set(title, (byCue.get(title) ?? 0) + total);
    if (role === "unknown") unknown += total;
  }
  const noun = section.kind === "line" ? "crossing" : "visit";
  const sentences = [];
  if (byCue.size) sentences.push(`Aged ${[...byCue].map(([title, total]) => `${title}: ${counted(total, noun)}`).join("; ")}.`);
  const problems = Object.entries(section.problems).map(([problem, total]) => `${problem}: ${total}`);
  if (unknown) sentences.push(`${counted(unknown, noun)} with no age${problems.length ? ` (${problems.join("; ")})` : ""}.`);
  if (byCue.size) sentences.push("Age groups are estimates, in tenths.");
  if (section.columns.some(({ title }) => title.endsWith("(merged)"))) {
    sentences.push("Groups are merged on days when too few faces were seen to tell them apart.");
  }
  if (section.kind === "line") sentences.push("Someone who crosses twice counts twice.");
  if (section.kind === "zone") sentences.push("Occupancy is how many people were in the zone, on average, while it was watched.");
  return sentences.length ? [note(sentences.join(" "))] : [];
}

function undatedNote({ undated }) {
  if (!undated) return [];
  const advice = "Give its file a start time under Cameras, or a name such as door_20270131_090000.mp4.";
  return [note(`No period holds the ${counted(undated, "visit")} without a time. ${advice}`)];
}

function nodesOf(report) {
  if (!report.edges.length) return { counts: [note("Nothing with a time has been watched yet.")], remarks: undatedNote(report) };
  const { edges, sections, timezone } = report;
  const counts = [note(`${momentText(edges[0])} to ${momentText(edges.at(-1))}. Times are ${timezone}.`)];
  if (totalOf(sections[0], "total") === null) {
    counts.push(make("p", {}, "Nothing was watched in this period. “All time” shows what was."));
    return { counts, remarks: undatedNote(report) };
  }
  counts.push(make("div", { class: "tiles" }, ...sections.map(tile)));
  const wanted = place();
  const section = sections.find(({ kind, name }) => kind === wanted.kind && name === wanted.name);
  if (!section) return { counts: [...counts, complaint(`This camera has no ${wanted.kind} “${wanted.name}”.`)] };
  const labels = periodLabels(report);
  const table = figuresTable(section, labels);
  const cut = table.rows.length > MAX_ROWS ? [note("The table stops here. The download holds every row.")] : [];
  counts.push(...chart(section, labels, $("counts").clientWidth));
  return { counts, figures: [table], remarks: [...cut, ...remarks(section), ...undatedNote(report)] };
}

function draw(nodes) {
  for (const id of PARTS) {
    fill($(id), nodes[id] ?? []);
    $(id).classList.remove("stale");
  }
  $("figures").hidden = !nodes.figures;
}

export async function refreshReport() {
  const question = countQuestion();
  const key = JSON.stringify(question);
  if (shown?.key === key) draw(nodesOf(shown.report));
  else if (!$("counts").hasChildNodes()) draw({ counts: [note("Counting…")] });
  else for (const id of PARTS) $(id).classList.add("stale");
  if (latest?.key === key && performance.now() < latest.askAgainAt) return;
  const began = performance.now();
  const request = { key, askAgainAt: Infinity };
  latest = request;
  try {
    const report = await ask("v1/report", question);
    if (request !== latest) return;
    // A year takes seconds, on a computer that has cameras to watch.
    request.askAgainAt = began + REST_FACTOR * (performance.now() - began);
    shown = { key, report };
    draw(nodesOf(report));
  } catch (error) {
    if (request !== latest) return;
    shown = null;
    latest = null;
    draw({ counts: [complaint(error.message)] });
  }
}

async function download({ path, format }) {
  const isCounts = path === "v1/report";
  const span = [...new Set(Object.values(dates()).filter(Boolean))];
  const name = `${[isCounts ? "counts" : "visits", ...span].join("_")}.${format}`;
  const file = await ask(path, { ...(isCounts ? countQuestion() : visitQuestion()), format });
  const link = make("a", { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return [note(`Downloaded ${name}. It holds every line and zone.`)];
}

for (const node of $("downloads").children) {
  node.addEventListener("click", () => {
    if (applyTyped()) show("downloaded", "Making the file…", () => download(node.dataset));
  });
}

addEventListener("resize", () => {
  if (shown && $("counts").clientWidth) draw(nodesOf(shown.report));
});
