// Axes and curves as SVG. Styles are attributes, so that a saved plot looks the same anywhere.

const MARGIN = { left: 46, right: 10, top: 6, bottom: 20 };

// At most about `count` round values from `low` to `high`, each with its text.
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const decimals = clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 9), first = Math.ceil(low / step - 1e-9);
  const values = Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
  return values.map((value) => [value, (value + 0).toFixed(decimals)]);
}

// A little more than the values, and never less than `least`, so that rounding is not blown up.
function padded(values, least = 0.01) {
  const [low, high] = extent(values);
  if (low > high) return [0, 1];
  const reach = Math.max(0.54 * (high - low), least / 2);
  return [(low + high) / 2 - reach, (low + high) / 2 + reach];
}

// Of the points in each column of pixels, the highest and the lowest, which look the same and draw faster.
function perPixel(line) {
  const kept = [];
  for (let first = 0, next = 0; first < line.length; first = next) {
    let [low, high] = [first, first];
    for (; next < line.length && line[next][0] - line[first][0] < 1; next++) {
      if (line[next][1] < line[low][1]) low = next;
      if (line[next][1] > line[high][1]) high = next;
    }
    kept.push(line[Math.min(low, high)], line[Math.max(low, high)]);
  }
  return kept;
}

class Axes {
  constructor(width, height, xRange, yRange, xUnit = "", xOrigin = 0) {
    Object.assign(this, { width, height, xRange, yRange, xUnit, xOrigin });
    [this.left, this.right] = [MARGIN.left, width - MARGIN.right];
    [this.top, this.bottom] = [MARGIN.top, height - MARGIN.bottom];
  }

  x(value) {
    const [from, to] = this.xRange;
    return this.left + ((value - from) / (to - from)) * (this.right - this.left);
  }

  y(value) {
    const [from, to] = this.yRange;
    return this.bottom - ((value - from) / (to - from)) * (this.bottom - this.top);
  }

  valueAt(pixel) {
    const [from, to] = this.xRange;
    return from + ((pixel - this.left) / (this.right - this.left)) * (to - from);
  }

  // The grid and its labels, with `content` cut off at the axes.
  draw(content, yTicks = ticks(...this.yRange, (this.bottom - this.top) / 18)) {
    const { left, right, top, bottom } = this, [width, height] = [right - left, bottom - top];
    const labelled = this.xRange.map((end) => end - this.xOrigin);
    const longest = ticks(...labelled, 10).at(-1)[1].length;
    const room = 8 * (longest + this.xUnit.length) + 18; // [px] for one label
    const xTicks = ticks(...labelled, width / room).map(([value, text]) => [value + this.xOrigin, text]);
    const across = (value) => [[left, this.y(value)], [right, this.y(value)]];
    const anchor = (value) => (this.x(value) > this.width - room / 3 ? "end" : "middle");
    return picture(this.width, this.height,
      path(xTicks.map(([value]) => [[this.x(value), top], [this.x(value), bottom]]), COLOUR.grid, 1),
      path(yTicks.map(([value]) => across(value)), COLOUR.grid, 1),
      path(yTicks.filter(([value]) => value === 0).map(() => across(0)), COLOUR.axis, 1),
      xTicks.map(([value, text]) =>
        label(this.x(value), bottom + 14, text + this.xUnit, { class: "x", "text-anchor": anchor(value) })),
      yTicks.map(([value, text]) => label(left - 6, this.y(value) + 4, text, { class: "y", "text-anchor": "end" })),
      svg("svg", { x: left, y: top, width, height, viewBox: `${left} ${top} ${width} ${height}` }, content));
  }

  // The line lifts where a value is null, and before each index that is in `breaks`. `xs` may be `rising`.
  curve(xs, ys, { name, colour, dashed }, breaks = new Set(), rising = false) {
    const lines = [[]];
    ys.forEach((value, index) => {
      if (value === null || breaks.has(index)) lines.push([]);
      if (value !== null) lines.at(-1).push([this.x(xs[index]), this.y(value)]);
    });
    const dense = rising && ys.length > 3 * this.width;
    const style = { "data-curve": name, "stroke-dasharray": dashed ? "2 3.5" : undefined, "stroke-linejoin": "bevel" };
    return path(dense ? lines.map(perPixel) : lines, colourOf(colour), dense ? 1.2 : 1.5, style);
  }

  // A shaded span of the x axis.
  band(start, end, colour, attributes = {}) {
    const x = this.x(start), width = Math.max(this.x(end) - x, 2);
    return svg("rect", { x, width, y: this.top, height: this.bottom - this.top, fill: colourOf(colour), ...attributes });
  }
}
