// The plots over time, under rows of bars for the bouts, contacts and faults.

const PLOT_HEIGHT = 124, ROW_HEIGHT = 30, BAR_HEIGHT = 13, MIN_DRAG = 6; // [px]
let timeFigures = [];

const timeAxes = (width, height = 100, yRange = [0, 1]) => new Axes(width, height, shown.range, yRange, " s");
const inRange = ({ start, end }) => end >= shown.range[0] && start <= shown.range[1];

function gapBands(axes) {
  const gaps = shown.section.motion.gaps.map(([start, end]) => ({ start, end })).filter(inRange);
  return gaps.map(({ start, end }) => [
    axes.band(start, end, "gap", { class: "gap", opacity: 0.14 }),
    axes.x(end) - axes.x(start) > 44 && label(axes.x((start + end) / 2), axes.top + 12, "no data", { "text-anchor": "middle" }),
  ]);
}

function drawCurves(width, curves, height = PLOT_HEIGHT) {
  const { time, gaps } = shown.section.motion;
  const [first, last] = shown.range.map((end) => indexAt(time, end));
  const visible = (values) => values.slice(first, last + 2), times = visible(time);
  const axes = timeAxes(width, height, padded(curves.flatMap((curve) => visible(curve.values))));
  const breaks = new Set(gaps.map(([start, end]) => indexAt(time, (start + end) / 2) + 1 - first));
  return axes.draw([gapBands(axes), curves.map((curve) => axes.curve(times, visible(curve.values), curve, breaks, true))]);
}

// Each foot's contacts as bars, which end at a gap.
function contactRows({ feet, time, contact, gaps }) {
  const lastBeforeGap = new Set(gaps.map(([start, end]) => indexAt(time, (start + end) / 2)));
  return feet.map((name, foot) => ({
    label: `${name} down`, colour: foot,
    bars: stretches(contact[foot].map((down, index) => down && !lastBeforeGap.has(index)))
      .map(([first, last]) => ({ start: time[first], end: time[last + 1] ?? time[last], part: name })),
  }));
}

function drawBars(width, rows) {
  const axes = timeAxes(width, MARGIN.top + MARGIN.bottom + ROW_HEIGHT * rows.length);
  const content = rows.map((row, index) => {
    const y = axes.top + ROW_HEIGHT * index + 14;
    const bars = row.bars.filter(inRange).map((bar) => {
      const band = axes.band(bar.start, bar.end, bar.colour ?? row.colour, {
        y, height: BAR_HEIGHT, rx: 2, "data-bar": row.label,
      });
      const [left, right] = [Math.max(axes.x(bar.start), axes.left), Math.min(axes.x(bar.end), axes.right)];
      const named = bar.label && right - left > 6.5 * bar.label.length + 6;
      const style = { fill: "#fff", "font-size": 10, "font-weight": 600, "pointer-events": "none" };
      return [Object.assign(band, { place: bar }), named && label(left + 4, y + 10, bar.label, style)];
    });
    return [bars, label(axes.left + 2, y - 4, row.label, { "font-size": 10.5 })];
  });
  return axes.draw([gapBands(axes), content], []);
}

// A click goes to that instant, or to the start of a bar. A drag zooms.
function listenToPointer({ canvas }) {
  const selection = canvas.appendChild(html("div", { class: "selection" }));
  const ends = ({ first, event }) =>
    [first, event].map(({ clientX }) => clientX - canvas.getBoundingClientRect().left).sort((a, b) => a - b);
  onDrag(canvas, (drag) => {
    const [left, right] = ends(drag);
    Object.assign(selection.style, { left: `${left}px`, width: `${right - left}px` });
  }, (drag) => {
    selection.style.width = 0;
    if (drag.cancelled) return;
    const [left, right] = ends(drag), axes = timeAxes(canvas.clientWidth);
    if (right - left > MIN_DRAG) setRange(axes.valueAt(left), axes.valueAt(right) - axes.valueAt(left));
    else if (drag.first.target.place) goTo(drag.first.target.place);
    else seek(axes.valueAt(left));
  });
  canvas.ondblclick = () => zoom(1e9);
}

function moveCursors() {
  const index = indexAt(shown.section.motion.time, shown.time), gap = inGap(shown.time);
  const share = (shown.time - shown.range[0]) / (shown.range[1] - shown.range[0]);
  for (const { cursor, plot, values } of timeFigures) {
    cursor.hidden = !(share >= 0 && share <= 1);
    cursor.style.left = `calc(${MARGIN.left}px + ${share} * (100% - ${MARGIN.left + MARGIN.right}px))`;
    // A thinned curve holds extremes, not the value at an instant.
    if (shown.section.motion.thinned > 1) continue;
    plot.curves?.forEach((curve, at) => (values[at].textContent = (gap ? null : curve.values[index]?.toFixed(plot.digits)) ?? "–"));
  }
}

on("section", () => {
  const { motion, strips } = shown.section;
  timeFigures = [];
  if (!motion) return;
  const rows = [...strips, ...contactRows(motion)];
  if (rows.length) timeFigures.push(new Figure({ key: "events", title: "Events" }, (width) => drawBars(width, rows)));
  timeFigures.push(...motion.plots.map((plot) => new Figure(plot, drawCurves)));
  for (const figure of timeFigures) {
    figure.cursor = figure.canvas.appendChild(html("div", { class: "cursor" }));
    listenToPointer(figure);
  }
  $("timeline").replaceChildren(...timeFigures.map((figure) => figure.node));
  $("hint").textContent = "click to go there, drag to zoom" +
    (motion.thinned > 1 ? `; curves keep the extremes of every ${motion.thinned} instants` : "");
});
for (const change of ["range", "size"]) on(change, () => drawAll(timeFigures));
for (const change of ["range", "time"]) on(change, moveCursors);
