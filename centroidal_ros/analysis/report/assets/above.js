// The view from above: footprints and paths, over the span of time that the plots show.

let aboveFigure = null, aboveAxes = null;

// One scale for x and y, around `points`.
function evenAxes(width, height, points) {
  const sizes = [width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const ranges = [0, 1].map((axis) => padded(points.map((point) => point[axis]), 0.3));
  const scale = Math.max(...ranges.map(([low, high], axis) => (high - low) / sizes[axis]));
  const [x, y] = ranges.map(([low, high], axis) => [-1, 1].map((side) => (low + high + side * scale * sizes[axis]) / 2));
  return new Axes(width, height, x, y);
}

function drawAbove(width, curves, savedHeight) {
  const { poses, gaps } = shown.section.motion, [first, last] = shown.range.map((end) => indexAt(poses.time, end));
  const com = poses.com.slice(first, last + 1), metres = ([x, y]) => [x / 1000, y / 1000];
  const track = (key) => com.map((centre, index) => {
    const offset = key === "com" ? [0, 0] : poses[key][first + index];
    return defined(offset) ? metres(add(centre, offset)) : null;
  });
  const near = prints.filter(inRange).map(({ foot, outline }) => ({ foot, outline: closed(outline).map(metres) }));
  const axes = evenAxes(width, savedHeight ?? 260, [...track("com"), ...near.flatMap(({ outline }) => outline)]);
  const pixels = ([x, y]) => [axes.x(x), axes.y(y)];
  const breaks = new Set(gaps.map(([start, end]) => indexAt(poses.time, (start + end) / 2) + 1 - first));
  const paths = curves.slice().reverse().map((curve) => {
    const points = track(curve.colour);
    if (curve.colour.endsWith("com")) return axes.curve(...[0, 1].map((axis) => points.map((point) => point && point[axis])), curve, breaks);
    return path(points.filter(Boolean).map((point) => [pixels(point)]), colourOf(curve.colour), 2.5, { opacity: 0.6 });
  });
  const soles = near.map(({ foot, outline }) =>
    path([outline.map(pixels)], colourOf(foot), outline.length > 3 ? 1 : 6, { fill: colourOf(foot), "fill-opacity": 0.2, opacity: 0.55 }));
  if (savedHeight) return axes.draw([soles, paths]);
  aboveAxes = axes;
  return axes.draw([soles, paths, svg("circle", { id: "here", r: 6, fill: COLOUR.com, stroke: "#fff", "stroke-width": 2, ...herePixels() })]);
}

function herePixels() {
  const [x, y] = shown.section.motion.poses.com[poseIndex()];
  return { cx: aboveAxes.x(x / 1000), cy: aboveAxes.y(y / 1000) };
}

on("section", () => {
  const poses = shown.section.motion?.poses;
  aboveFigure = null;
  if (!poses) return;
  const curves = [
    { name: "CoM", colour: "com" },
    ...groundPoints(poses).map((key) => ({ name: GROUND_POINTS[key][0], colour: key, off: key === "cmp" })),
  ];
  aboveFigure = new Figure({ key: "above", title: "From above", unit: "m", note: "x to the right, y up the page", curves }, drawAbove);
  $("above").replaceChildren(aboveFigure.node);
});
for (const change of ["range", "size"]) on(change, () => aboveFigure?.draw());
on("time", () => fill($("here"), herePixels(), []));
