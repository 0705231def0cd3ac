// The 3D view. Poses are in millimetres; the view follows the CoM over a grid fixed to the floor.

const COLOUR = {
  CoM: "#d99a00", XCoM: "#0891b2", CMP: "#c026d3", ZMP: "#ea580c", CoP: "#1c2533",
  body: "#475467", ellipsoid: "#5b8def", force: "#ea580c", support: "#34c38f", idle: "#aab3c0",
  x: "#e5484d", y: "#30a46c", z: "#3e63dd",
};
const FOOT_COLOURS = ["#7c3aed", "#0d9488", "#b45309", "#be185d", "#4d7c0f", "#78716c"];
const GROUND_POINTS = { XCoM: "xcom", CMP: "cmp", ZMP: "zmp", CoP: "cop" };
const HEADROOM = 1.3; // the height that the camera sees, over the reach of the floor
const TRAIL = 1.5; // [s]

const footColour = (index) => FOOT_COLOURS[index % FOOT_COLOURS.length];
const defined = (point) => point.every((value) => value !== null);
const closed = (ring) => [...ring, ...ring.slice(0, 1)];
const unbroken = (lines) => lines.flatMap((line) => [...line, [null, null, null]]);
const column = (points, axis) => points.map((point) => point[axis]);
const coordinates = (points) => ({ x: column(points, 0), y: column(points, 1), z: column(points, 2) });
const measuredPoints = (poses) =>
  Object.entries(GROUND_POINTS).filter(([, key]) => poses[key].some(defined));

const SPHERE = (() => {
  const rings = 12, around = 24, points = [], faces = [];
  for (let ring = 0; ring <= rings; ring++) {
    for (let step = 0; step < around; step++) {
      const polar = (Math.PI * ring) / rings, turn = (2 * Math.PI * step) / around;
      points.push([Math.cos(polar), Math.sin(polar) * Math.cos(turn), Math.sin(polar) * Math.sin(turn)]);
      const here = ring * around + step, next = ring * around + ((step + 1) % around);
      if (ring < rings) faces.push([here, here + around, next], [next, here + around, next + around]);
    }
  }
  return { points, faces };
})();

function line3d(lines, color, width) {
  return { type: "scatter3d", mode: "lines", ...coordinates(unbroken(lines)), line: { color, width } };
}

function dots3d(points, color, size) {
  return { type: "scatter3d", mode: "markers", ...coordinates(points), marker: { color, size, opacity: 1 } };
}

function mesh3d(points, faces, color, opacity) {
  const [i, j, k] = [0, 1, 2].map((corner) => column(faces, corner));
  const lighting = { ambient: 0.85, diffuse: 0.4, specular: 0 };
  return { type: "mesh3d", ...coordinates(points), i, j, k, color, opacity, lighting };
}

class Scene {
  constructor(element, poses) {
    this.element = element;
    this.poses = poses;
    const spans = poses.bones.map((bones, frame) =>
      Math.max(150, ...bones.flat().map((end) => Math.hypot(...end.map((v, axis) => v - poses.com[frame][axis])))));
    this.size = spans.sort((a, b) => a - b)[spans.length >> 1]; // from the CoM to the farthest end
    const top = Math.max(...poses.com.map((com, frame) => com[2] - poses.ground[frame])) + this.size;
    this.reach = Math.min(Math.max(top / HEADROOM, 1.4 * this.size), 2.4 * this.size); // of the floor
    this.points = measuredPoints(poses);
    this.camera = { eye: { x: 0.72, y: -0.72, z: 0.1 }, center: { x: 0, y: 0, z: -0.2 } };
    Plotly.purge(element);
  }

  key() {
    const words = { XCoM: "XCoM (capture point)", ZMP: "ZMP (estimated)", CoP: "CoP (measured)" };
    return [
      ["CoM", COLOUR.CoM], ...this.points.map(([name]) => [words[name] ?? name, COLOUR[name]]),
      ["Inertia ellipsoid", COLOUR.ellipsoid], ["Net contact force", COLOUR.force], ["Support", COLOUR.support],
    ];
  }

  draw(frame) {
    const com = this.poses.com[frame], ground = this.poses.ground[frame], reach = this.reach;
    // A body far from the floor, such as a drone, is followed in height as well.
    const bottom = Math.min(Math.max(ground, com[2] + this.size - HEADROOM * reach), com[2] - 0.2 * reach) - 0.1 * reach;
    const axis = (from) => ({ range: [from, from + 2.2 * reach], visible: false });
    const scene = {
      xaxis: axis(com[0] - 1.1 * reach), yaxis: axis(com[1] - 1.1 * reach), zaxis: axis(bottom),
      aspectmode: "cube", camera: this.camera, hovermode: false, dragmode: "turntable",
    };
    const traces = [...this.floor(com, ground, reach), ...this.body(frame), ...this.balance(frame)]
      .map((trace) => ({ ...trace, hoverinfo: "skip" }));
    const layout = { scene, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, uirevision: 1 };
    return Plotly.react(this.element, traces, layout, { displayModeBar: false, scrollZoom: false, responsive: true });
  }

  floor(com, ground, reach) {
    const step = Math.max(this.size > 550 ? 250 : 100, reach / 20), lines = [];
    const [x0, x1, y0, y1] = [com[0] - reach, com[0] + reach, com[1] - reach, com[1] + reach];
    for (let index = 0; index * step < 2 * reach; index++) {
      const [x, y] = [x0, y0].map((from) => (Math.ceil(from / step) + index) * step);
      if (x < x1) lines.push([[x, y0, ground], [x, y1, ground]]);
      if (y < y1) lines.push([[x0, y, ground], [x1, y, ground]]);
    }
    return [line3d(lines, "#cdd4de", 1.5)];
  }

  body(frame) {
    const { com, bones, soles, contact, ellipsoid } = this.poses;
    const surface = SPHERE.points.map((unit) =>
      ellipsoid[frame].map((row, axis) => row.reduce((sum, v, i) => sum + v * unit[i], com[frame][axis])));
    const outlines = (touching) => soles[frame].filter((_, foot) => contact[frame][foot] === touching).map(closed);
    return [
      line3d(bones[frame], COLOUR.body, 8),
      dots3d(bones[frame].flat(), COLOUR.body, 2.5),
      line3d(outlines(0), COLOUR.idle, 4),
      line3d(outlines(1), COLOUR.body, 5),
      mesh3d(surface, SPHERE.faces, COLOUR.ellipsoid, 0.16),
    ];
  }

  balance(frame) {
    const { time, load } = this.poses, com = this.poses.com[frame];
    const onFloor = ([x, y]) => [x, y, this.poses.ground[frame] + 2];
    const support = this.poses.support[frame].map(onFloor);
    const fan = support.slice(2).map((_, index) => [0, index + 1, index + 2]);
    const trail = this.poses.com.slice(time.findIndex((t) => t >= time[frame] - TRAIL), frame + 1);
    const tip = com.map((value, axis) => value + 0.45 * this.size * load[frame][axis]);
    const shown = this.points.filter(([, key]) => defined(this.poses[key][frame]));
    return [
      mesh3d(support, fan, COLOUR.support, 0.35),
      line3d([closed(support)], COLOUR.support, 4),
      line3d([trail, [com, onFloor(com)]], COLOUR.CoM, 2.5),
      line3d(defined(load[frame]) ? [[com, tip]] : [], COLOUR.force, 7),
      dots3d([com], COLOUR.CoM, 9),
      dots3d(shown.map(([, key]) => onFloor(this.poses[key][frame])), shown.map(([name]) => COLOUR[name]), 5),
    ];
  }
}
