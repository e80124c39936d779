// Ages in an uploaded photo.

import { send } from "./api.js";
import { $, make, note, on, show } from "./dom.js";
import { counted, rangeText, yearsText } from "./words.js";

const FACE_SIDE = 88;
const YEAR_WIDTH = 3.2;
const BASELINE = 58;

function distribution(age) {
  const pixelsPerProb = (BASELINE - 2) / Math.max(...age.probs);
  const [low, high] = age.interval;
  const bars = age.probs.map((prob, years) => {
    const height = prob * pixelsPerProb;
    const kind = years >= low && years <= high ? "likely" : "tail";
    return make("rect", { class: kind, x: 4 + years * YEAR_WIDTH, y: BASELINE - height, width: YEAR_WIDTH, height });
  });
  const ticks = [0, 20, 40, 60, 80, 100].map((years) =>
    make("text", { x: 5 + years * YEAR_WIDTH, y: BASELINE + 14, "text-anchor": "middle" }, years),
  );
  const width = age.probs.length * YEAR_WIDTH + 16;
  const picture = make("svg", { width, viewBox: `0 0 ${width} ${BASELINE + 16}`, "aria-hidden": true }, ...bars, ...ticks);
  return make("div", {}, make("strong", {}, yearsText(age)), ` (${rangeText(age)})`, picture);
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
  const answer = await send("POST", "v1/estimate", {}, file).catch((error) => {
    throw new Error(`${file.name}: ${error.message}`);
  });
  const image = await createImageBitmap(file).catch(() => null); // browsers read fewer formats than the service
  const results = answer.faces.map(({ box, age, problem }) =>
    make("div", { class: "face" }, faceCrop(image, box), age ? distribution(age) : note(`No age: ${problem}`)),
  );
  return [note(`${file.name}: ${results.length ? counted(results.length, "face") : "no face"} found.`), ...results];
}

function showPhoto([file]) {
  if (file) show("faces", `Looking at ${file.name}…`, () => faces(file));
}

on("photo", "change", () => showPhoto($("photo").files));
on("drop", "dragover", () => $("drop").classList.add("over"));
on("drop", "dragleave", () => $("drop").classList.remove("over"));
on("drop", "drop", (event) => {
  $("drop").classList.remove("over");
  $("photo").files = event.dataTransfer.files;
  showPhoto($("photo").files);
});
