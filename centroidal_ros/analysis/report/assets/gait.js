// One bout's curves over the stride, and its table of steps.

let strideFigures = [];

function drawStride(width, curves, height = 150) {
  const edge = ({ mean, sd }, sign) => mean.map((value, index) => (value === null ? null : value + sign * sd[index]));
  const axes = new Axes(width, height, [0, 100], padded(curves.flatMap((curve) => [...edge(curve, -1), ...edge(curve, 1)])), "%");
  return axes.draw(curves.map((curve) => {
    const phases = curve.mean.map((_, index) => (100 * index) / (curve.mean.length - 1));
    const side = (sign, first, last) =>
      edge(curve, sign).map((value, index) => [axes.x(phases[index]), axes.y(value)]).slice(first, last + 1);
    const bands = stretches(curve.mean.map((value) => value !== null)).map((span) => [...side(1, ...span), ...side(-1, ...span).reverse()]);
    return [path(bands, "none", 0, { class: "spread", fill: colourOf(curve.colour), opacity: 0.16 }), axes.curve(phases, curve.mean, curve)];
  }));
}

function showBout() {
  const { columns, bouts } = shown.section.gait, { plots, steps, remark } = bouts[$("bout").value];
  strideFigures = plots.map((plot) => new Figure(plot, drawStride));
  $("strides").replaceChildren(...strideFigures.map((figure) => figure.node));
  $("step-hint").textContent = remark;
  const given = columns.map((_, column) => column).filter((column) => steps.some((step) => step[column] !== null));
  const text = (value, { key, digits }) => {
    if (typeof value !== "number") return value ?? "–";
    return ["contact_time", "toe_off_time"].includes(key) ? timeText(value, digits) : value.toFixed(digits);
  };
  const rows = steps.map((step) => ({
    cells: given.map((column) => [text(step[column], columns[column]), step[column]]),
    choose: () => visit({ start: step[1], part: step[0] }),
  }));
  sortableTable($("steps"), given.map((column) => columns[column]), rows);
  drawAll(strideFigures);
}

on("section", () => {
  const { gait } = shown.section;
  strideFigures = [];
  $("gait").hidden = !gait;
  if (!gait) return;
  $("bout").replaceChildren(...gait.bouts.map(({ name }, index) => html("option", { value: index }, fromOrigin(name))));
  $("bout").value = gait.first;
  showBout();
});
on("size", () => drawAll(strideFigures));
$("bout").onchange = showBout;
