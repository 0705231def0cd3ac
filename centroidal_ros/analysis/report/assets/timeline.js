// The plots over time, under rows of bars for the bouts, contacts and faults.

const PLOT_HEIGHT = 124, ROW_HEIGHT = 30, BAR_HEIGHT = 13, MIN_DRAG = 6; // [px]
let timeFigures = [];

const timeAxes = (width, height = 100, yRange = [0, 1]) => new Axes(width, height, shown.range, yRange, " s", shown.origin);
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

// Each foot's contacts, and the instants that were compared with force plates, as bars that end at a gap.
function contactRows({ feet, time, contact, compared, gaps }) {
  const lastBeforeGap = new Set(gaps.map(([start, end]) => indexAt(time, (start + end) / 2)));
  const bars = (flags, part) => stretches(flags.map((flag, index) => flag && !lastBeforeGap.has(index)))
    .map(([first, last]) => ({ start: time[first], end: time[last + 1] ?? time[last], part }));
  const rows = feet.map((name, foot) => ({ label: `${name} down`, colour: foot, bars: bars(contact[foot], name) }));
  return compared ? [...rows, { label: "compared with the plates", colour: "measured", bars: bars(compared) }] : rows;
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
    const [start, end] = [left, right].map((pixel) => clamp(axes.valueAt(pixel), ...shown.range));
    if (right - left > MIN_DRAG) {
      setRange(start, end - start);
      if (shown.time < start || shown.time > end) seek((start + end) / 2);
    } else if (drag.first.target.place) goTo(drag.first.target.place);
    else seek(start);
  });
  canvas.ondblclick = () => zoom(1e9);
}

function moveCursors() {
  const index = indexAt(shown.section.motion.time, shown.time), gap = inGap(shown.time);
  // A thinned curve holds the two extremes of each interval, not the value at an instant.
  const rows = shown.section.motion.thinned > 1 ? [index & ~1, index | 1] : [index];
  const share = (shown.time - shown.range[0]) / (shown.range[1] - shown.range[0]);
  for (const { cursor, plot, values } of timeFigures) {
    cursor.hidden = !(share >= 0 && share <= 1);
    cursor.style.left = `calc(${MARGIN.left}px + ${share} * (100% - ${MARGIN.left + MARGIN.right}px))`;
    plot.curves?.forEach((curve, at) => {
      const [low, high] = extent(rows.map((row) => curve.values[row]));
      values[at].textContent = gap || low > high ? "–" : [...new Set([low, high].map((value) => value.toFixed(plot.digits)))].join(" to ");
    });
  }
}

on("section", () => {
  const { motion, strips } = shown.section;
  timeFigures = [];
  if (!motion) return;
  const rows = [...strips, ...contactRows(motion)];
  if (rows.length) timeFigures.push(new Figure({ key: "events", title: "Events" }, (width) => drawBars(width, rows)));
  timeFigures.push(...motion.plots.map((plot) => {
    const originals = motion.ghost?.plots.find(({ key }) => key === plot.key)?.curves ?? [];
    const curves = [...plot.curves, ...originals.map((curve) => ({ ...curve, name: `original ${curve.name}`, dashed: true }))];
    return new Figure({ ...plot, curves }, drawCurves);
  }));
  for (const figure of timeFigures) {
    figure.cursor = figure.canvas.appendChild(html("div", { class: "cursor" }));
    listenToPointer(figure);
  }
  $("timeline").replaceChildren(...timeFigures.map((figure) => figure.node));
  $("hint").textContent = "click to go there, drag to zoom" +
    (motion.thinned > 1 ? `; curves and legends give the extremes of every ${motion.thinned} instants` : "");
});
for (const change of ["range", "size"]) on(change, () => drawAll(timeFigures));
for (const change of ["range", "time"]) on(change, moveCursors);
