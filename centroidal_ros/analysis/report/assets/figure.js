// A plot with its caption, a legend that hides curves, and buttons that save it.

const SAVED_WIDTH = 900;

class Figure {
  // `plot` has a title, and may have a unit, a note, a doubt and curves. `draw(width, curves)` gives the SVG.
  constructor(plot, draw) {
    Object.assign(this, { plot, drawing: draw, off: new Set(plot.curves?.filter((curve) => curve.off)) });
    this.values = (plot.curves ?? []).map(() => html("span", { class: "value" }));
    this.canvas = html("div", { class: "canvas" }, svg("svg"));
    const save = (kind) =>
      html("button", { onclick: () => this.save(kind), "aria-label": `Save ${plot.title} as ${kind}` }, kind);
    const words = [plot.unit && `[${plot.unit}]`, plot.note].filter(Boolean).join(" ");
    this.node = html("figure", { "data-plot": plot.key },
      html("figcaption", {},
        html("span", {}, html("b", {}, plot.title), " ", html("small", {}, words), doubtMark(plot.doubt)),
        html("span", { class: "tools" }, save("SVG"), save("PNG")),
        html("span", { class: "legend" }, plot.curves?.map((curve, index) => this.entry(curve, index)))),
      this.canvas);
  }

  get curves() {
    return (this.plot.curves ?? []).filter((curve) => !this.off.has(curve));
  }

  entry(curve, index) {
    const toggle = (event) => {
      if (!this.off.delete(curve)) this.off.add(curve);
      event.currentTarget.setAttribute("aria-pressed", !this.off.has(curve));
      this.draw();
    };
    return html("button", { onclick: toggle, "aria-pressed": !curve.off },
      swatch(curve.colour, curve.dashed), curve.name, this.values[index]);
  }

  draw(width = this.canvas.clientWidth) {
    this.canvas.firstChild.replaceWith(this.drawing(Math.max(width, 120), this.curves));
  }

  // The plot on white paper, under its title, note and legend.
  standalone() {
    const { title, unit, note, doubt } = this.plot, plot = this.drawing(SAVED_WIDTH, this.curves, 280);
    let x = MARGIN.left, y = note ? 58 : 42;
    const legend = this.curves.map(({ name, colour, dashed }) => {
      const width = 44 + 6.5 * name.length;
      if (x + width > SAVED_WIDTH) [x, y] = [MARGIN.left, y + 16];
      const dashes = { "stroke-dasharray": dashed ? "2 3.5" : undefined };
      const entry = [path([[[x, y - 4], [x + 16, y - 4]]], colourOf(colour), 2, dashes), label(x + 22, y, name)];
      x += width;
      return entry;
    });
    const height = y + 14 + +plot.getAttribute("height");
    const heading = `${title}${unit ? ` [${unit}]` : ""}${doubt ? " (in doubt)" : ""}`;
    plot.setAttribute("y", y + 8);
    return picture(SAVED_WIDTH, height, svg("rect", { width: SAVED_WIDTH, height, fill: "#fff" }),
      label(MARGIN.left, 22, heading, { fill: COLOUR.ink, "font-size": 14, "font-weight": 600 }),
      note && label(MARGIN.left, 39, note), legend, plot);
  }

  async save(kind) {
    let file = new Blob([new XMLSerializer().serializeToString(this.standalone())], { type: "image/svg+xml" });
    if (kind === "PNG") file = await rasterised(file);
    const name = `${shown.section.name}_${this.plot.key}`.replace(/[^\p{L}\p{N}-]+/gu, "_");
    const link = html("a", { href: URL.createObjectURL(file), download: `${name}.${kind.toLowerCase()}` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
  }
}

async function rasterised(drawing, scale = 3) {
  const image = html("img", { src: URL.createObjectURL(drawing) });
  await image.decode();
  const canvas = html("canvas", { width: scale * image.width, height: scale * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/png"));
}

// Every width is read before anything is drawn, so the browser lays the page out once.
function drawAll(figures) {
  const widths = figures.map((figure) => figure.canvas.clientWidth);
  figures.forEach((figure, index) => figure.draw(widths[index]));
}
