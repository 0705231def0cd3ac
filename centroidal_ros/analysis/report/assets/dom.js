// Making elements, and the colours. Whatever came from a file is set as text, never as markup.

const COLOUR = {
  ink: "#1c2533", soft: "#5b6678", grid: "#edf0f4", axis: "#c6cdd8", fault: "#dc2626",
  com: "#d99a00", xcom: "#0891b2", cmp: "#c026d3", zmp: "#ea580c", cop: "#1c2533", cop_estimate: "#4d7c0f",
  force: "#2743d3", push: "#be123c", measured: "#1c2533", support: "#34c38f", ellipsoid: "#7aa2f7",
  body: "#3b475a", x: "#d1495b", y: "#23916f", z: "#3457d5", bout: "#2457d6", rest: "#8b96a8", gap: "#e59400",
};
const FOOT_COLOURS = ["#7c3aed", "#0d9488", "#b45309", "#be185d", "#4d7c0f", "#78716c"];
const FONT = 'Inter, system-ui, "Segoe UI", Roboto, Arial, sans-serif';

const $ = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const defined = (point) => Boolean(point) && !point.includes(null);
// A colour is named, or is a foot's number.
const colourOf = (key) => COLOUR[key] ?? FOOT_COLOURS[key % FOOT_COLOURS.length];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const picture = (width, height, ...children) =>
  svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": 11 }, children);
const label = (x, y, text, attributes = {}) => svg("text", { x, y, fill: COLOUR.soft, ...attributes }, text);
const swatch = (colour, dashed) => html("span", { class: dashed ? "swatch dashed" : "swatch", style: `--colour: ${colourOf(colour)}` });
const doubtMark = (warning) => warning && html("span", { class: "doubt", title: warning }, "in doubt");

// One path through lists of [x, y]. A list of one point is a dot.
function path(lines, stroke, width, attributes = {}) {
  const point = ([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const d = lines.filter((line) => line.length).map((line) => `M${point(line[0])}L${line.map(point).join(" ")}`).join("");
  const round = { "stroke-linecap": "round", "stroke-linejoin": "round" };
  return svg("path", { d, stroke, "stroke-width": width, fill: "none", ...round, ...attributes });
}

// The index of the last of the rising `times` that is not after `time`, or else 0.
function indexAt(times, time) {
  let low = 0, high = times.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (times[middle] <= time + 1e-4) low = middle;
    else high = middle - 1;
  }
  return low;
}

function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) {
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

// The first and last index of each stretch of true values.
function stretches(flags) {
  const found = [];
  flags.forEach((flag, index) => {
    if (flag && flags[index - 1]) found.at(-1)[1] = index;
    else if (flag) found.push([index, index]);
  });
  return found;
}

// Calls `move` with the pointer's travel and event while it is down, and `end` when it lifts.
function onDrag(node, move, end = () => {}) {
  node.onpointerdown = (first) => {
    if (first.button) return;
    node.setPointerCapture(first.pointerId);
    let last = first;
    node.onpointermove = (event) => {
      move({ dx: event.clientX - last.clientX, dy: event.clientY - last.clientY, first, event });
      last = event;
    };
    node.onpointerup = node.onpointercancel = (event) => {
      node.onpointermove = node.onpointerup = node.onpointercancel = null;
      end({ first, event, cancelled: event.type === "pointercancel" });
    };
  };
}
