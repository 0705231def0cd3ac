// The top view and the time plots.

const PLOTS = {
  height: "CoM height [m]",
  clearance: "Sole above the floor [cm]",
  velocity: "CoM velocity [m/s]",
  force: "Net contact force [body weights]",
  momentum: "Angular momentum about the CoM [kg m²/s]",
  margins: "Margin inside the support [cm]",
};
const FONT = { family: "system-ui, Arial, sans-serif", size: 12, color: "#475467" };
const AXIS = { gridcolor: "#eef1f5", zerolinecolor: "#c6cdd8", linecolor: "#c6cdd8" };
const CONFIG = { displaylogo: false, responsive: true, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };
const MARGIN = { l: 130, r: 24, t: 28, b: 44, autoexpand: false };
const TOP_MARGIN = { l: 48, r: 16, t: 28, b: 32, autoexpand: false };

// Plotly reads tags in its labels.
const asText = (name) => name.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const shareOf = ({ range: [from, to] }, value) => (value - from) / (to - from);
const between = (before, after, share) => `calc(${before}px + ${share} * (100% - ${before + after}px))`;
const inMetres = (points) => {
  const [x, y] = [0, 1].map((axis) => column(points, axis).map((v) => (v === null ? null : v / 1000)));
  return { x, y };
};

function drawTop(element, { poses, feet }) {
  const footprints = feet.map((_, foot) => {
    // The middle of each stance.
    const prints = stretches(poses.contact.map((row) => row[foot]))
      .map(([start, stop]) => closed(poses.soles[(start + stop) >> 1][foot]));
    return {
      ...inMetres(unbroken(prints)), mode: "lines+markers", marker: { size: 2 }, fill: "toself",
      fillcolor: footColour(foot) + "1c", line: { color: footColour(foot) + "88", width: 1 },
      showlegend: false, hoverinfo: "skip",
    };
  });
  const paths = [...measuredPoints(poses).reverse(), ["CoM", "com"]].map(([name, key]) => ({
    ...inMetres(poses[key]), name, mode: key.endsWith("com") ? "lines" : "markers",
    line: { color: COLOUR[name], width: key === "com" ? 2.5 : 1.2 },
    marker: { color: COLOUR[name], size: 3, opacity: 0.55 },
    visible: key === "cmp" ? "legendonly" : true,
  }));
  const layout = {
    font: FONT, margin: TOP_MARGIN, xaxis: { ...AXIS, zeroline: false },
    yaxis: { ...AXIS, zeroline: false, scaleanchor: "x" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "reversed", itemsizing: "constant" },
  };
  return Plotly.newPlot(element, [...footprints, ...paths], layout, CONFIG);
}

// The cursors lie over the plots, because redrawing those for every frame would be slow.
function moveTopCursor(cursor, top, com) {
  const { xaxis, yaxis } = top.layout, { l, r, t, b } = TOP_MARGIN;
  const [across, up] = [shareOf(xaxis, com[0] / 1000), shareOf(yaxis, com[1] / 1000)];
  cursor.hidden = !(Math.min(across, up) >= 0 && Math.max(across, up) <= 1);
  cursor.style.left = between(l, r, across);
  cursor.style.top = between(t, b, 1 - up);
}

// The first and last index of each stretch of true values.
function stretches(flags) {
  const found = [];
  flags.forEach((flag, index) => {
    if (flag && flags[index - 1]) found[found.length - 1][1] = index;
    else if (flag) found.push([index, index]);
  });
  return found;
}

// Rows of bars: when each foot touches, and when the audit found something.
function strips(motion, spans) {
  const contacts = motion.feet.map((name, foot) => [
    name, footColour(foot),
    stretches(motion.plots.contact[foot]).map(([start, stop]) => [motion.time[start], motion.time[stop + 1] ?? motion.time[stop]]),
  ]);
  const findings = Object.entries(spans).map(([name, list]) => [name, name === "flight" ? COLOUR.z : "#dc2626", list]);
  return [...contacts, ...findings];
}

function drawPlots(element, motion, spans) {
  const rows = strips(motion, spans), shown = Object.keys(PLOTS).filter((key) => key in motion.plots);
  const gap = 34, plotHeight = 104, stripHeight = 18 * rows.length;
  const total = stripHeight + shown.length * (plotHeight + gap);
  const layout = {
    font: FONT, margin: MARGIN, height: total + MARGIN.t + MARGIN.b, showlegend: false,
    hovermode: "x", annotations: [],
    xaxis: { ...AXIS, range: [0, motion.duration], anchor: `y${shown.length + 1}`, title: { text: "Time [s]" } },
    yaxis: {
      domain: [1 - Math.max(stripHeight, 1) / total, 1], range: [rows.length - 0.5, -0.5],
      tickvals: rows.map((_, row) => row), fixedrange: true, zeroline: false, gridcolor: AXIS.gridcolor,
      ticktext: rows.map(([name]) => asText(name.length > 18 ? name.slice(0, 17) + "…" : name) + " "),
    },
  };
  const traces = rows.map(([, color, list], row) => ({
    x: list.flatMap((span) => [...span, null]), y: list.flatMap(() => [row, row, null]),
    mode: "lines", line: { color, width: 10 }, hoverinfo: "none",
  }));
  shown.forEach((key, index) => {
    const top = 1 - (stripHeight + gap + index * (plotHeight + gap)) / total, legend = [];
    const domain = [Math.max(top - plotHeight / total, 0), top];
    layout[`yaxis${index + 2}`] = { ...AXIS, domain, fixedrange: true, nticks: 5 };
    for (const [curve, y] of Object.entries(motion.plots[key])) {
      const [name, color] = key === "clearance" ? [asText(motion.feet[curve]), footColour(+curve)] : [curve, COLOUR[curve]];
      traces.push({ x: motion.time, y, name, yaxis: `y${index + 2}`, mode: "lines", line: { color, width: 1.4 } });
      legend.push(`<span style="color:${color}">━ ${name}</span>`);
    }
    layout.annotations.push({
      text: `<b>${PLOTS[key]}</b>   ${legend.join("   ")}`, showarrow: false,
      xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "bottom",
    });
  });
  element.style.height = `${layout.height}px`;
  return Plotly.newPlot(element, traces, layout, CONFIG);
}

function moveCursor(cursor, plots, time) {
  const share = shareOf(plots.layout.xaxis, time);
  cursor.hidden = !(share >= 0 && share <= 1);
  cursor.style.left = between(MARGIN.l, MARGIN.r, share);
  cursor.style.top = `${MARGIN.t}px`;
  cursor.style.bottom = `${MARGIN.b}px`;
}
