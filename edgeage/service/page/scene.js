// The grid, the footprints and the people, over a camera's picture.

import { $, make } from "./dom.js";
import { cuesText, yearsText } from "./words.js";

const GRID_CELLS = 10;
const LINE_HEIGHT = 15;
const PIXELS_PER_LETTER = 7;

function grid() {
  const nodes = [];
  for (let step = 1; step < GRID_CELLS; step++) {
    const at = `${(100 * step) / GRID_CELLS}%`;
    nodes.push(make("line", { class: "grid", x1: at, x2: at, y1: 0, y2: "100%" }));
    nodes.push(make("line", { class: "grid", y1: at, y2: at, x1: 0, x2: "100%" }));
  }
  return nodes;
}

// Above its box, or as little further down as keeps it clear of the labels in `taken`.
function label(text, left, top, taken, stageWidth) {
  const width = PIXELS_PER_LETTER * text.length;
  const x = Math.max(Math.min(left, stageWidth - width), 0);
  let y = Math.max(top - 4, LINE_HEIGHT);
  const isHit = (other) => x < other.x + other.width && other.x < x + width && Math.abs(other.y - y) < LINE_HEIGHT;
  while (taken.some(isHit)) y += LINE_HEIGHT;
  taken.push({ x, y, width });
  return make("text", { x, y }, text);
}

export function drawScene({ people, footprints, size: [frameWidth] }) {
  const stageWidth = $("stage").clientWidth;
  const boxes = [];
  const labels = [];
  const taken = [];
  for (const person of people) {
    const [x1, y1, x2, y2] = person.box.map((edge) => (edge * stageWidth) / frameWidth);
    const size = { width: Math.max(x2 - x1, 0), height: Math.max(y2 - y1, 0) };
    boxes.push(make("rect", { class: person.age ? "" : "ageless", x: x1, y: y1, ...size }));
    const text = person.age ? `${yearsText(person.age)} by ${cuesText(person)}` : (person.problem ?? "no age yet");
    labels.push(label(text, x1, y1, taken, stageWidth));
  }
  const dots = footprints.map(([x, y]) => make("circle", { cx: `${100 * x}%`, cy: `${100 * y}%`, r: 2 }));
  $("scene").replaceChildren(...grid(), ...dots, ...boxes, ...labels);
}
