// One camera: its picture, the camera check, and saving what was drawn.

import { choose, chosen } from "./address.js";
import { poll, send } from "./api.js";
import { known, showCameras } from "./cameras.js";
import { $, fill, make, note, on, show } from "./dom.js";
import { drawShapes, editor, loadShapes, shapes } from "./editor.js";
import { drawScene } from "./scene.js";
import { settingsOf, shapesOf } from "./shapes.js";
import { durationText } from "./words.js";

const STALE_SECONDS = 5;
let name = "";
let frame = null; // the latest that came
let loaded = null; // the service's shapes as text, as the editor last got them
let edits = 0; // since they were saved
let generation = 0; // an answer that was asked for before a change is out of date
const drafts = new Map(); // unsaved shapes of the other cameras, by name

const current = () => known.cameras.find((camera) => camera.name === name);

function setEdits(count) {
  edits = count;
  $("discard").disabled = !edits;
  $("saved").replaceChildren(...(edits ? [note("Not saved yet.")] : []));
}

function turnTo(wanted) {
  if (edits) drafts.set(name, shapes);
  name = wanted;
  frame = null;
  loaded = null;
  generation++;
  loadShapes(drafts.get(name) ?? []);
  setEdits(drafts.delete(name) ? 1 : 0);
  $("setup-result").replaceChildren();
  $("dating").reset();
}

function frameState(camera) {
  if (!frame) return camera.problem ? `There is no picture. ${camera.problem}` : "Waiting for a picture…";
  const size = `${frame.size.join("×")} pixels`;
  if (camera.file) return `The file's busiest frame, ${size}. Saving watches the file again.`;
  const seconds = frame.seconds_old + (performance.now() - frame.arrived) / 1000;
  if (seconds > STALE_SECONDS) return `Not live: this is the last picture, from ${durationText(seconds)} ago.`;
  return `Live, ${size}. No picture is stored.`;
}

export function showSetup() {
  if (chosen("camera") !== name) turnTo(chosen("camera"));
  const camera = known.setup && current();
  $("setup").hidden = !camera;
  if (!camera) return;
  $("setup-name").textContent = name;
  $("frame-state").textContent = frameState(camera);
  $("workbench").hidden = !frame;
  $("dating").hidden = !camera.file;
  $("remove").hidden = !(camera.added || camera.changed.length);
  $("remove").textContent = camera.added ? "Remove this camera" : "Go back to the configuration file's settings";
}

export async function refreshFrame() {
  showSetup();
  if ($("setup").hidden) return;
  const asked = generation;
  const answer = await poll("v1/frame", { name });
  if (asked !== generation || !answer.frame) return;
  frame = { ...answer.frame, arrived: performance.now() };
  $("frame").src = frame.picture;
  // An upright picture has to fit the window too.
  $("stage").style.maxWidth = `min(100%, ${(85 * frame.size[0]) / frame.size[1]}vh)`;
  await $("frame").decode();
  if (asked !== generation) return;
  showSetup();
  drawScene(frame);
  fill($("advice"), [
    ...(current()?.problem ? [make("li", { class: "error" }, current().problem)] : []),
    ...frame.advice.map((text) => make("li", {}, text)),
  ]);
  const saved = JSON.stringify(shapesOf(frame));
  if (!edits && saved !== loaded) {
    loaded = saved;
    loadShapes(shapesOf(frame));
  }
}

async function change(method, settings) {
  const answer = await send(method, "v1/cameras", { name }, settings && JSON.stringify(settings));
  generation++;
  showCameras(answer);
  showSetup();
}

async function save() {
  const [savedName, savedEdits] = [name, edits];
  if (edits) await change("PATCH", settingsOf(shapes, frame.first_size));
  if (name === savedName && edits === savedEdits) setEdits(0);
  return [note(edits ? "Not saved yet." : "Saved. It counts this way from now on.")];
}

async function remove() {
  await change("DELETE");
  loaded = null;
  setEdits(0);
  if (!current()) choose({ camera: "" });
  return [];
}

async function date() {
  await change("PATCH", { start_time: $("start-time").value });
  return [note("Saved. The file is watched again, with that start time.")];
}

editor.addEventListener("change", () => setEdits(edits + 1));
on("save", "click", () => show("saved", "Saving…", save));
on("discard", "click", () => {
  loadShapes(shapesOf(frame));
  setEdits(0);
});
on("dating", "submit", () => show("setup-result", "Saving…", date));
on("remove", "click", () => {
  const question = current().added ? `Remove ${name}, with its lines and zones?` : `Drop what was set here for ${name}?`;
  if (confirm(`${question} Its visits stay in the store.`)) show("setup-result", "Removing…", remove);
});
new ResizeObserver(() => {
  drawShapes();
  if (frame) drawScene(frame);
}).observe($("stage"));
addEventListener("beforeunload", (event) => {
  if (edits || drafts.size) event.preventDefault();
});
