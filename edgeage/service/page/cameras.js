// The list of cameras with the service's health, and the form that adds one.

import { choose } from "./address.js";
import { ask, poll, send } from "./api.js";
import { $, button, complaint, fill, make, note, on, show } from "./dom.js";
import { counted, momentText } from "./words.js";

// The service's latest answer.
export const known = { cameras: [], setup: false };
const rows = new Map(); // by name. They are kept, so that a refresh takes the focus from no button.

function details(camera) {
  const state = make("span", { class: camera.state }, camera.state);
  const work = [`${counted(camera.frames, "frame")} tracked since it was started`];
  if (camera.dropped) work.push(`${camera.dropped} dropped`);
  if (camera.reconnections) work.push(counted(camera.reconnections, "reconnection"));
  const decoder = camera.decoder ? ` Decoder ${camera.decoder.name}: ${camera.decoder.reason}` : "";
  const nodes = [make("p", {}, make("strong", {}, camera.name), " ", state, `, ${counted(camera.visits, "visit")} stored`)];
  if (camera.problem) nodes.push(complaint(camera.problem));
  if (camera.start_time) nodes.push(note(`It begins on ${momentText(camera.start_time)}.`));
  else if (camera.file && camera.state !== "failed") {
    const how = known.setup ? "Give its start time under “Set up”" : "Give it a start_time in the configuration";
    nodes.push(make("p", {}, `This file does not say when it was filmed, so no period holds its visits. ${how}.`));
  }
  return camera.frames ? [...nodes, note(`${work.join(", ")}.${decoder}`)] : nodes;
}

function open(name) {
  choose({ camera: name });
  $("setup-name").focus();
  scrollTo(0, 0);
}

function rowFor(name) {
  if (!rows.has(name)) {
    rows.set(name, make("div", { class: "camera" }, make("div"), button("Set up", () => open(name), { "aria-label": `Set up ${name}` })));
  }
  return rows.get(name);
}

export function showCameras(answer) {
  Object.assign(known, answer);
  const nodes = known.cameras.map((camera) => {
    const row = rowFor(camera.name);
    fill(row.firstChild, details(camera));
    row.lastChild.hidden = !known.setup;
    return row;
  });
  const none = known.setup ? "There is no camera yet. Add one below." : "There is no camera in the configuration.";
  fill($("cameras"), nodes.length ? nodes : [note(none)]);
  $("adding").hidden = !known.setup;
}

export async function refreshCameras() {
  showCameras(await poll("v1/cameras"));
  const health = await poll("healthz");
  $("status").className = health.status;
  $("status").textContent = health.status;
  const nodes = [];
  if (health.store?.problem) nodes.push(complaint(health.store.problem));
  if (health.mqtt) nodes.push(note(health.mqtt.problem ?? `MQTT is connected, as ${health.mqtt.role}.`));
  fill($("health"), nodes);
}

export async function suggestSources() {
  const { folders, suggested } = await ask("v1/sources");
  $("folders").textContent = folders.length
    ? `in ${folders.join(" or ")}`
    : "once its folder is listed in the configuration, as setup.folders";
  fill($("suggested"), suggested.map((value) => make("option", { value })));
}

async function add() {
  const name = $("new-name").value.trim();
  showCameras(await send("POST", "v1/cameras", {}, JSON.stringify({ name, source: $("new-source").value })));
  $("add").reset();
  open(name);
  return [];
}

on("add", "submit", () => show("added", "Adding…", add));
