"use strict";
// Text from the service is only ever added as text nodes.

const SVG_TAGS = new Set(["svg", "rect", "line", "text", "title", "g"]);
const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const CHILDHOOD_ENDS = 13;
const OLDEST = 100;
const FULLY_WATCHED = 0.995;
const CHART = { left: 96, barHeight: 62, panelHeight: 74, labelWidth: 125, minWidth: 320 };
const FACE_SIDE = 88;

// Building nodes

const $ = (id) => document.getElementById(id);

function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const note = (text) => make("p", { class: "note" }, text);

function table(titles, rows) {
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, row("th", titles), ...rows.map((cells) => row("td", cells)));
}

function timeLabel(time, by) {
  const clock = by === "hour" ? { hour: "2-digit", minute: "2-digit" } : {};
  return new Date(time).toLocaleString([], { month: "short", day: "numeric", ...clock });
}

// Asking the service

async function ask(path, parameters = {}, body) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const request = { method: body ? "POST" : "GET", body, headers };
  const response = await fetch(`${path}?${new URLSearchParams(parameters)}`, request).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.status === 401) $("login").hidden = false;
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// Only the newest request for an element is shown, whichever answers last.
const latestRequests = {};

async function show(id, buildNodes) {
  const request = Symbol(id);
  latestRequests[id] = request;
  const nodes = await buildNodes().catch((error) => [make("p", { class: "error" }, error.message)]);
  if (latestRequests[id] === request) $(id).replaceChildren(...nodes);
}

function period() {
  const [since, by] = $("period").value.split(",");
  return { since, by };
}

function filters() {
  const region = JSON.parse($("place").value || "{}");
  return { since: period().since, source: $("source").value, tz: TIME_ZONE, ...region };
}

// People by age

function chartBar(row, figure, { x, width, baseline, yOf }, label) {
  const partlyWatched = row.watched !== null && row.watched < FULLY_WATCHED;
  let text = "unwatched";
  if (figure) {
    text = `${figure.expected.toFixed(1)} (${Math.floor(figure.low)} to ${Math.ceil(figure.high)})`;
    if (partlyWatched) text += `, ${Math.round(100 * row.watched)}% watched`;
  }
  const bar = make("g", {}, make("title", {}, `${label}: ${text}`));
  if (partlyWatched) {
    const height = CHART.barHeight * (1 - row.watched);
    bar.append(make("rect", { class: "gap", x, y: baseline - CHART.barHeight, width, height }));
  }
  if (figure?.expected) {
    const y = yOf(figure.expected);
    bar.append(make("rect", { class: "bar", x: x + width * 0.12, y, width: width * 0.76, height: baseline - y }));
  }
  if (figure && figure.high > figure.low) {
    const middle = x + width / 2;
    bar.append(make("line", { class: "whisker", x1: middle, x2: middle, y1: yOf(figure.low), y2: yOf(figure.high) }));
  }
  return bar;
}

function chartPanel(rows, group, by, { baseline, chartWidth, barWidth }) {
  const figures = rows.map((row) => row.counts && group.figure(row.counts));
  const top = Math.ceil(Math.max(1, ...figures.map((figure) => figure?.high ?? 0)));
  const yOf = (people) => baseline - (CHART.barHeight * people) / top;
  const tick = (people, y) => make("text", { x: CHART.left - 6, y, "text-anchor": "end" }, people);
  const bars = rows.map((row, index) => {
    const frame = { x: CHART.left + index * barWidth, width: barWidth, baseline, yOf };
    return chartBar(row, figures[index], frame, `${timeLabel(row.key, by)}, ${group.name}`);
  });
  return [
    make("text", { class: "name", y: baseline - CHART.barHeight / 2 + 4 }, group.name),
    make("line", { class: "axis", x1: CHART.left, x2: chartWidth, y1: baseline, y2: baseline }),
    tick(0, baseline),
    tick(top, yOf(top) + 9),
    ...bars,
  ];
}

function chart(rows, groups, by) {
  const chartWidth = Math.max($("counts").clientWidth, CHART.minWidth);
  const barWidth = (chartWidth - CHART.left) / rows.length;
  const bottom = groups.length * CHART.panelHeight;
  const size = { width: chartWidth, height: bottom + 22 };
  const picture = make("svg", { ...size, role: "img", "aria-label": "People by age over time" });
  groups.forEach((group, index) => {
    const baseline = (index + 1) * CHART.panelHeight;
    picture.append(...chartPanel(rows, group, by, { baseline, chartWidth, barWidth }));
  });
  const labelStep = Math.ceil(CHART.labelWidth / barWidth);
  for (let index = 0; index < rows.length; index += labelStep) {
    const x = CHART.left + index * barWidth;
    const fits = x <= chartWidth - 100;
    if (fits) picture.append(make("text", { x, y: bottom + 17 }, timeLabel(rows[index].key, by)));
  }
  return picture;
}

function ageGroups(edges) {
  const groups = edges.slice(0, -1).map((low, index) => ({
    name: edges[index + 1] > OLDEST ? `${low}+` : `${low}–${edges[index + 1] - 1}`,
    figure: (counts) => ({ expected: counts.expected[index], low: counts.low[index], high: counts.high[index] }),
  }));
  const noAge = { name: "no age", figure: ({ unknown }) => ({ expected: unknown, low: unknown, high: unknown }) };
  return [...groups, noAge];
}

function totals(rows) {
  const sum = (field) => rows.reduce((total, row) => total + (row.counts?.[field] ?? 0), 0);
  const face = sum("by_face");
  const gait = sum("by_gait");
  const unknown = sum("unknown");
  return { face, gait, unknown, people: face + gait + unknown };
}

async function counts() {
  const { since, by } = period();
  const question = { ...filters(), groups: $("groups").value };
  const { rows } = await ask("v1/count", { ...question, by, until: "0m" });
  const { face, gait, unknown, people } = totals(rows);
  const notes = [];
  if (!since) {
    const everyone = await ask("v1/count", question);
    const uncharted = totals(everyone.rows).people - people;
    if (uncharted > 0) notes.push(note(`${uncharted} more visits have no time, or one in the future.`));
  }
  const counted = rows.find((row) => row.counts);
  if (!counted) return [note("Nothing was watched in this period."), ...notes];
  const summary = `${people} people: ${face} aged by face, ${gait} by gait, ${unknown} not at all.`;
  const legend = "Lines are 90% bounds; grey is time that was not watched.";
  return [chart(rows, ageGroups(counted.counts.groups), by), ...notes, note(`${summary} ${legend}`)];
}

// Search

// A model that tells only child from adult gives all adults one age, so that age is not shown.
function ageLabel(age, models = []) {
  const model = models.find((one) => one.cue === age.cue && one.name === age.model && one.synthetic === age.synthetic);
  const anyAdult = model?.tells_apart && age.years >= CHILDHOOD_ENDS;
  const years = anyAdult ? `${CHILDHOOD_ENDS}+` : age.years.toFixed(0);
  return `${years} (${age.interval.join(" to ")})`;
}

async function matches() {
  const answer = await ask("v1/search", { ...filters(), age: $("age").value, top: 10 });
  if (!answer.matches.length) return [note("No visit with an age passes the filters.")];
  const { models } = await ask("v1/models");
  const rows = answer.matches.map(({ probability, item: visit }) => [
    `${(100 * probability).toFixed(0)}%`,
    ageLabel(visit.age, models),
    visit.age.cue,
    visit.started_at ? timeLabel(visit.started_at, "hour") : `${visit.start.toFixed(1)} s in`,
    [visit.source, ...visit.crossings.map(({ line, direction }) => `${line} ${direction}`)].join(", "),
  ]);
  return [table(["Chance", "Age", "By", "When", "Where"], rows)];
}

// A photo

function distribution(age) {
  const yearWidth = 3.2;
  const baseline = 76;
  const pixelsPerProb = 56 / Math.max(...age.probs);
  const [low, high] = age.interval;
  const bars = age.probs.map((prob, years) => {
    const height = prob * pixelsPerProb;
    const kind = years >= low && years <= high ? "bar" : "tail";
    return make("rect", { class: kind, x: 4 + years * yearWidth, y: baseline - height, width: yearWidth, height });
  });
  const ticks = [0, 20, 40, 60, 80, 100].map((years) =>
    make("text", { x: 5 + years * yearWidth, y: baseline + 14, "text-anchor": "middle" }, years),
  );
  const size = { width: age.probs.length * yearWidth + 16, height: baseline + 16 };
  const title = make("text", { class: "name", y: 12 }, ageLabel(age));
  return make("svg", { ...size, role: "img", "aria-label": `Age ${ageLabel(age)}` }, title, ...bars, ...ticks);
}

function faceCrop(image, [x1, y1, x2, y2]) {
  const canvas = make("canvas", { width: FACE_SIDE, height: FACE_SIDE });
  const side = 1.3 * Math.max(x2 - x1, y2 - y1);
  const left = (x1 + x2 - side) / 2;
  const top = (y1 + y2 - side) / 2;
  if (image) canvas.getContext("2d").drawImage(image, left, top, side, side, 0, 0, FACE_SIDE, FACE_SIDE);
  return canvas;
}

async function faces(file) {
  const answer = await ask("v1/estimate", {}, file);
  if (!answer.faces.length) return [note("No face was found.")];
  const image = await createImageBitmap(file).catch(() => null); // browsers read fewer formats than the service
  return answer.faces.map(({ box, age, problem }) =>
    make("div", { class: "face" }, faceCrop(image, box), age ? distribution(age) : note(`No age: ${problem}`)),
  );
}

// Cameras

const CAMERA_COLUMNS = {
  Camera: (camera) => camera.name,
  State: (camera) => make("span", { class: camera.state }, camera.state),
  Visits: (camera) => camera.visits,
  Frames: (camera) => camera.frames,
  Dropped: (camera) => camera.dropped,
  Reconnections: (camera) => camera.reconnections,
  Decoder: ({ decoder }) => (decoder ? `${decoder.name}: ${decoder.reason}` : ""),
  Problem: (camera) => camera.problem ?? "",
};

async function cameras() {
  const health = await ask("healthz").catch((error) => ({ status: "down", error }));
  $("status").className = health.status;
  $("status").textContent = health.status;
  if (health.error) throw health.error;
  const rows = health.cameras.map((camera) => Object.values(CAMERA_COLUMNS).map((cell) => cell(camera)));
  const nodes = [rows.length ? table(Object.keys(CAMERA_COLUMNS), rows) : note("No camera is configured here.")];
  if (health.store.problem) nodes.push(make("p", { class: "error" }, health.store.problem));
  if (health.mqtt) nodes.push(note(health.mqtt.problem ?? `MQTT is connected, as ${health.mqtt.role}.`));
  return nodes;
}

// Keeping it up to date

function offer(id, choices) {
  const menu = $(id);
  if (menu.length === choices.length) return; // rebuilding would close a menu that is open
  const chosen = menu.value;
  menu.replaceChildren(...choices.map(({ label, value }) => make("option", { value }, label)));
  menu.value = choices.some(({ value }) => value === chosen) ? chosen : "";
}

async function refresh() {
  const names = await ask("v1/names");
  const sources = names.sources.map((name) => ({ label: name, value: name }));
  const crossings = names.lines.flatMap((line) =>
    ["in", "out"].map((direction) => ({ label: `${line}, ${direction}`, value: JSON.stringify({ line, direction }) })),
  );
  const zones = names.zones.map((zone) => ({ label: `In ${zone}`, value: JSON.stringify({ zone }) }));
  offer("source", [{ label: "All", value: "" }, ...sources]);
  offer("place", [{ label: "In view", value: "" }, ...crossings, ...zones]);
  $("main").hidden = false;
  $("login").hidden = true;
  await Promise.all([show("counts", counts), show("cameras", cameras)]);
}

function applyFilters() {
  show("counts", counts);
  if ($("age").value) show("matches", matches);
}

function showPhoto([file]) {
  if (file) show("faces", () => faces(file));
}

function on(id, kind, act) {
  $(id).addEventListener(kind, (event) => {
    event.preventDefault();
    act(event);
  });
}

function whileVisible(milliseconds, act) {
  setInterval(() => {
    if (!$("main").hidden && !document.hidden) act();
  }, milliseconds);
}

// The link that the service prints carries its token, which then leaves the address bar and the history.
const linkedToken = new URLSearchParams(location.search).get("token");
if (linkedToken) {
  sessionStorage.setItem("token", linkedToken);
  history.replaceState(null, "", location.pathname);
}

on("login", "submit", () => {
  sessionStorage.setItem("token", $("token").value.trim());
  refresh().catch(() => {
    $("login-error").textContent = "That is not the token.";
  });
});
on("filters", "change", applyFilters);
on("filters", "submit", applyFilters);
on("search", "submit", () => show("matches", matches));
on("photo", "change", () => showPhoto($("photo").files));
on("drop", "dragover", () => $("drop").classList.add("over"));
on("drop", "dragleave", () => $("drop").classList.remove("over"));
on("drop", "drop", (event) => {
  $("drop").classList.remove("over");
  showPhoto(event.dataTransfer.files);
});
addEventListener("resize", () => {
  if (!$("main").hidden) show("counts", counts);
});
whileVisible(3000, () => show("cameras", cameras));
whileVisible(30000, () => refresh().catch(() => {})); // the cameras' table already says when the service is down
refresh().catch((error) => {
  if ($("login").hidden) $("status").textContent = error.message;
});
