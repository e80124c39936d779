// Lines, zones and ignored regions as data. A shape is {kind, name, points}, with points in fractions of the frame.

const NOUNS = { lines: "line", zones: "zone", ignore: "ignored region" };
const FIRST_POINTS = {
  lines: [[0.2, 0.65], [0.8, 0.65]],
  zones: rectangle([0.35, 0.45], [0.65, 0.85]),
  ignore: rectangle([0.4, 0.1], [0.6, 0.35]),
};
const DIGITS = 4;

export const titleOf = ({ kind, name }) => `${NOUNS[kind]} ${name}`.trim();
export const withinFrame = (value) => Math.min(Math.max(value, 0), 1);

export function rectangle([x1, y1], [x2, y2]) {
  return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
}

// The service reads a shape as fractions only if all of it is from 0 to 1, and otherwise as pixels.
const isInFractions = (points) => points.flat().every((value) => value >= 0 && value <= 1);

export function shapesOf(frame) {
  const [width, height] = frame.first_size;
  const shape = (kind, name, given) => {
    const points = isInFractions(given) ? structuredClone(given) : given.map(([x, y]) => [x / width, y / height]);
    return { kind, name, points };
  };
  const named = (kind) => Object.entries(frame[kind]).map(([name, points]) => shape(kind, name, points));
  return [...named("lines"), ...named("zones"), ...frame.ignore.map((points) => shape("ignore", "", points))];
}

export function settingsOf(shapes, [width, height]) {
  const coordinates = ({ points }) => {
    const scaled = isInFractions(points) ? points : points.map(([x, y]) => [x * width, y * height]);
    return scaled.map((point) => point.map((value) => Number(value.toFixed(DIGITS))));
  };
  const named = (kind) => {
    const entries = shapes.filter((shape) => shape.kind === kind).map((shape) => [shape.name.trim(), coordinates(shape)]);
    const names = new Set(entries.map(([name]) => name));
    if (names.has("") || names.size < entries.length) throw new Error(`Each ${NOUNS[kind]} needs a name of its own.`);
    return Object.fromEntries(entries);
  };
  const ignore = shapes.filter(({ kind }) => kind === "ignore").map(coordinates);
  return { lines: named("lines"), zones: named("zones"), ignore };
}

export function newShape(kind, others) {
  let number = 1;
  while (others.some((other) => other.kind === kind && other.name === String(number))) number++;
  return { kind, name: kind === "ignore" ? "" : String(number), points: structuredClone(FIRST_POINTS[kind]) };
}

// All of the points by one step, which is cut short where one would leave the frame.
export function moved(points, step) {
  const [dx, dy] = step.map((wanted, axis) => {
    const values = points.map((point) => point[axis]);
    return Math.min(Math.max(wanted, -Math.max(Math.min(...values), 0)), Math.max(1 - Math.max(...values), 0));
  });
  const within = (before, after) => (before === withinFrame(before) ? withinFrame(after) : after);
  return points.map(([x, y]) => [within(x, x + dx), within(y, y + dy)]);
}

// In the middle of the longest side. Returns the new corner's index.
export function addCorner({ points }) {
  const next = (index) => points[(index + 1) % points.length];
  const lengths = points.map(([x, y], index) => Math.hypot(next(index)[0] - x, next(index)[1] - y));
  const side = lengths.indexOf(Math.max(...lengths));
  points.splice(side + 1, 0, points[side].map((value, axis) => (value + next(side)[axis]) / 2));
  return side + 1;
}
