// Drawing, moving and deleting shapes on a camera's picture, by mouse, touch or keyboard.

import { $, button, make } from "./dom.js";
import { addCorner, moved, newShape, rectangle, titleOf, withinFrame } from "./shapes.js";

const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP = 0.01;
const SHIFT_STEP = 0.05;
const MIN_DRAG = 0.02; // a shorter one is a click
const ARROW_LENGTH = 30;
const MARGIN = 13;
const MIN_CORNERS = 3;
const HINTS = {
  lines: "Drag across the white dots, which show where feet have passed. The arrow points “in”.",
  zones: "Drag over the floor on which people stand. White dots show where feet have been.",
  ignore: "Drag over the screen, mirror or poster.",
  none: "Drag a shape or its corners. Or reach one with Tab, and use the arrow keys and Delete.",
};

export const editor = new EventTarget(); // it sends "change" after each edit
export let shapes = [];
let placing = null; // the shape that was just added, which the next drag on the picture draws anew
let drag = null;

export function loadShapes(loaded) {
  shapes = loaded;
  placing = null;
  drag = null;
  drawShapes();
  listShapes();
}

function changed() {
  drawShapes();
  editor.dispatchEvent(new Event("change"));
}

// Showing

function inArrow([[x1, y1], [x2, y2]]) {
  const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
  const x = (x1 + x2) / 2;
  const y = (y1 + y2) / 2;
  const reach = (ARROW_LENGTH + 11) / (Math.hypot(x2 - x1, y2 - y1) || 1);
  const d = `M0 0V${ARROW_LENGTH}m-7 -9l7 9l7 -9`;
  return [
    make("path", { class: "arrow", d, transform: `translate(${x} ${y}) rotate(${angle})` }),
    make("text", { x: x - (y2 - y1) * reach, y: y + (x2 - x1) * reach + 4, "text-anchor": "middle" }, "in"),
  ];
}

function grip(index, corner, label) {
  return { tabindex: 0, role: "button", "aria-label": label, "data-shape": index, "data-corner": corner };
}

export function drawShapes() {
  const { clientWidth, clientHeight } = $("stage");
  const focused = $("drawing").contains(document.activeElement) && document.activeElement.dataset;
  const groups = shapes.map((shape, index) => {
    const points = shape.points.map(([x, y]) => [x * clientWidth, y * clientHeight]);
    const title = titleOf(shape);
    const corners = points.map(([cx, cy], corner) =>
      make("circle", { class: "corner", cx, cy, r: 6, ...grip(index, corner, `Point ${corner + 1} of ${title}`) }),
    );
    const [x, y] = points.reduce((leftmost, point) => (point[0] < leftmost[0] ? point : leftmost));
    const name = make("text", { x: Math.min(x + 8, clientWidth - 7 * title.length), y: Math.max(y - 9, 14) }, title);
    const outline = make("polygon", { class: "outline", points: points.join(" ") });
    const body = make("polygon", { class: "grip", points: points.join(" "), ...grip(index, "", `All of ${title}`) });
    return make("g", { class: shape.kind }, outline, ...(shape.kind === "lines" ? inArrow(points) : []), body, ...corners, name);
  });
  // Lines lie on top, so that one inside a zone can be reached.
  const isLine = (group) => group.classList.contains("lines");
  $("drawing").replaceChildren(...groups.filter((group) => !isLine(group)), ...groups.filter(isLine));
  if (placing) {
    // A drag to the picture's edge often begins just outside it.
    const size = { width: clientWidth + 2 * MARGIN, height: clientHeight + 2 * MARGIN };
    $("drawing").prepend(make("rect", { x: -MARGIN, y: -MARGIN, fill: "transparent", ...size }));
  }
  $("drawing").classList.toggle("placing", Boolean(placing));
  $("hint").textContent = HINTS[placing?.kind ?? "none"];
  if (focused) focusOn(focused.shape, focused.corner);
}

function focusOn(index, corner = "") {
  $("drawing").querySelector(`[data-shape="${index}"][data-corner="${corner}"]`)?.focus({ preventScroll: true });
}

function shapeRow(shape, index) {
  const title = titleOf(shape);
  let name = make("span", {}, title);
  if (shape.kind !== "ignore") {
    name = make("input", { value: shape.name, maxlength: 100, "aria-label": `Name of ${title}` });
    name.addEventListener("input", () => {
      shape.name = name.value;
      changed();
    });
  }
  const flip = () => {
    shape.points.reverse();
    changed();
  };
  const grow = () => {
    const corner = addCorner(shape);
    placing = null;
    changed();
    focusOn(index, corner);
  };
  const reshape = shape.kind === "lines" ? button("Flip in/out", flip) : button("Add corner", grow);
  const noun = shape.kind === "ignore" ? [] : [titleOf({ ...shape, name: "" })];
  const erase = button("Delete", () => remove(shape));
  return make("div", { class: "shape", role: "group", "aria-label": title }, ...noun, name, reshape, erase);
}

function listShapes() {
  $("shapes").replaceChildren(...shapes.map(shapeRow));
}

// Changing

function remove(shape) {
  loadShapes(shapes.filter((other) => other !== shape));
  changed();
  $("add-shape").firstElementChild.focus({ preventScroll: true });
}

function gripped(node) {
  const { shape, corner } = node.dataset;
  return { shape: shapes[shape], corner: corner ? Number(corner) : null };
}

function move(shape, corner, points, step) {
  if (corner === null) shape.points = moved(points, step);
  else shape.points = points.with(corner, points[corner].map((value, axis) => withinFrame(value + step[axis])));
  changed();
}

function pointOf(event) {
  const { left, top, width, height } = $("stage").getBoundingClientRect();
  return [withinFrame((event.clientX - left) / width), withinFrame((event.clientY - top) / height)];
}

for (const node of $("add-shape").children) {
  node.addEventListener("click", () => {
    placing = newShape(node.dataset.kind, shapes);
    shapes.push(placing);
    listShapes();
    changed();
    focusOn(shapes.length - 1);
    $("stage").scrollIntoView({ block: "nearest" });
  });
}

$("drawing").addEventListener("pointerdown", (event) => {
  const { shape, corner } = gripped(event.target);
  const draws = Boolean(placing) && !(shape === placing && corner !== null);
  if (event.button || !event.isPrimary || !(shape || draws)) return;
  drag = { shape: draws ? placing : shape, corner, draws, from: pointOf(event), points: shape?.points };
  $("drawing").setPointerCapture(event.pointerId);
});

$("drawing").addEventListener("pointermove", (event) => {
  if (!drag || !event.isPrimary) return;
  const to = pointOf(event);
  const step = to.map((value, axis) => value - drag.from[axis]);
  if (drag.draws && placing && Math.hypot(...step) < MIN_DRAG) return;
  placing = null;
  if (drag.draws) {
    drag.shape.points = drag.shape.kind === "lines" ? [drag.from, to] : rectangle(drag.from, to);
    changed();
  } else {
    move(drag.shape, drag.corner, drag.points, step);
  }
});

$("drawing").addEventListener("lostpointercapture", (event) => {
  if (event.target === $("drawing")) drag = null;
});

$("drawing").addEventListener("keydown", (event) => {
  const { shape, corner } = gripped(event.target);
  const direction = ARROW_KEYS[event.key];
  if (!shape || !(direction || ["Delete", "Backspace", "Escape"].includes(event.key))) return;
  event.preventDefault();
  placing = null;
  if (direction) {
    const size = event.shiftKey ? SHIFT_STEP : KEY_STEP;
    move(shape, corner, shape.points, direction.map((sign) => sign * size));
  } else if (event.key === "Escape") {
    drawShapes();
  } else if (corner !== null && shape.points.length > MIN_CORNERS) {
    shape.points.splice(corner, 1);
    changed();
    focusOn(shapes.indexOf(shape));
  } else {
    remove(shape);
  }
});
