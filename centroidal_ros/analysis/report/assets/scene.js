// The 3D view of one instant, and the key that explains it.

const GROUND_POINTS = {
  xcom: ["XCoM", "Extrapolated CoM, or capture point: step there to stop"],
  zmp: ["ZMP", "Zero-moment point: the centre of pressure that the motion implies"],
  cmp: ["CMP", "Centroidal moment pivot: the ZMP if angular momentum were constant"],
  cop_estimate: ["CoP estimate", "Centre of pressure from the ZMP and the feet together"],
  cop: ["CoP", "Centre of pressure as measured"],
};
const TRAIL = 1.5; // [s]
const ARROW = 0.22; // of the body's size, for one body weight
const PUSH_ARROW = 8; // times as long, as pushes are small
const OFF_FLOOR = 10; // [mm]
const MAX_MARKS = 8;
let camera = null, prints = [];

const isNow = ({ start, end }) => start <= shown.time + 1e-4 && shown.time < end - 1e-4;
const groundPoints = (poses) => Object.keys(GROUND_POINTS).filter((key) => key in poses);

function showKey({ poses, feet }, strips) {
  const entries = [
    ["com", "CoM", `Centre of mass, inside the inertia ellipsoid, with its trail of ${TRAIL} s`],
    ...groundPoints(poses).map((key) => [key, ...GROUND_POINTS[key]]),
    ["force", "Force", "All but gravity that acts on the body, from its motion"],
    strips.some(({ colour }) => colour === "push") && ["push", "Push", `What the feet do not explain, drawn ${PUSH_ARROW} times as long`],
    poses.soles[0].length && ["support", "Support", "A margin is a point's distance inside this area"],
    poses.others && ["support", "Other contacts", "A hand, knee or seat that bears, with its share of the force at least effort"],
    feet.length && [feet.map((_, foot) => foot), "Feet", `${feet.join(", ")}: pale in the air, with faint footprints behind`],
  ];
  $("key").replaceChildren(...entries.filter(Boolean).flatMap(([colour, name, meaning]) =>
    [html("dt", {}, [colour].flat().map((each) => swatch(each)), name), html("dd", {}, meaning)]));
}

function drawScene() {
  const { poses, feet, level, ghost } = shown.section.motion, frame = poseIndex();
  const [width, height] = [$("scene").clientWidth, $("scene").clientHeight], gap = inGap(shown.time);
  camera.aim(frame, width, height);
  const stale = shown.time - poses.time[frame] > 0.1 && `The pose is that of ${timeText(poses.time[frame], 2)} s`;
  $("scene").replaceChildren(picture(width, height,
    drawFloor(camera, frame, prints),
    gap ? label(width / 2, height / 2, "No data here", { "text-anchor": "middle", "font-size": 16 })
      : [drawSupport(poses, frame), ghost && $("ghost").checked && drawGhost(ghost.poses, poses.com[frame]), drawBody(poses, frame), level && drawOffFloor(poses, frame), drawBalance(poses, frame), drawMarks(poses, frame, feet)],
    !gap && stale && label(14, height - 6, stale)));
}

function drawSupport(poses, frame) {
  const onGround = ([x, y]) => [x, y, poses.ground[frame]];
  const outline = closed(poses.support[frame].map(onGround));
  return [
    camera.lines(poses.bones[frame].map((bone) => bone.map(onGround)), COLOUR.ink, 5, { opacity: 0.06 }),
    camera.lines([outline], COLOUR.support, 2, { class: "support", fill: COLOUR.support, "fill-opacity": 0.28 }),
  ];
}

function drawBody(poses, frame) {
  const depth = ([from, to]) => dot(add(from, to), camera.towards) / camera.size;
  const thickness = clamp(0.016 * camera.size * camera.scale, 2, 9);
  const bones = poses.bones[frame].slice().sort((a, b) => depth(a) - depth(b)).map((bone) =>
    camera.lines([bone], `hsl(217 20% ${clamp(36 - 110 * depth(bone), 22, 62)}%)`, thickness));
  const soles = poses.soles[frame].map((sole, foot) => camera.lines([closed(sole)], colourOf(foot), sole.length > 2 ? 1.8 : 9, {
    class: "sole", fill: colourOf(foot), "fill-opacity": 0.35, opacity: poses.contact[frame][foot] ? 1 : 0.4,
  }));
  return [drawEllipsoid(poses.ellipsoid[frame]), soles, bones];
}

// Another motion on the same clock, such as a clip before its repair. `com` is the view's own.
function drawGhost(poses, com) {
  const frame = indexAt(poses.time, shown.time), offset = add(poses.com[frame], com, -1);
  const lines = [...poses.bones[frame], ...poses.soles[frame].map(closed)].map((line) => line.map((point) => add(point, offset)));
  return camera.lines(lines, COLOUR.gap, 3, { class: "ghost", opacity: 0.55 });
}

// How far the body's lowest point is over or under a level floor, as a dimension line.
function drawOffFloor(poses, frame) {
  const [x, y, z] = [...poses.soles[frame], ...poses.bones[frame]].flat().reduce((low, point) => (point[2] < low[2] ? point : low));
  const gap = z - poses.ground[frame];
  if (Math.abs(gap) < OFF_FLOOR) return null;
  const ends = [z, z - gap].map((height) => camera.project([x, y, height])), side = camera.centre[0] + 0.25 * camera.size * camera.scale;
  return svg("g", { class: "off-floor" },
    path(ends.map((end) => [end, [side + 4, end[1]]]), COLOUR.soft, 1, { "stroke-dasharray": "2 3" }),
    path([ends.map((end) => [side, end[1]])], COLOUR.ink, 1.5),
    label(side + 8, (ends[0][1] + ends[1][1]) / 2 + 4, `${(Math.abs(gap) / 10).toFixed(1)} cm ${gap > 0 ? "above" : "below"}`, { fill: COLOUR.ink }));
}

// `axes` are its three semi-axes. Their shadows A give the outline, whose shape matrix is the Cholesky factor of A Aᵀ.
function drawEllipsoid(axes) {
  const flat = axes.map(camera.direction), [xs, ys] = [0, 1].map((axis) => flat.map((each) => each[axis]));
  const a = Math.hypot(...xs) + 1e-6, b = dot(xs, ys) / a, d = Math.sqrt(Math.max(dot(ys, ys) - b * b, 1e-6));
  const ellipse = (matrix, attributes) => svg("circle", {
    r: 1, transform: `matrix(${[...matrix, ...camera.project([0, 0, 0])]})`,
    stroke: COLOUR.ellipsoid, "vector-effect": "non-scaling-stroke", ...attributes,
  });
  return [
    ellipse([a, b, 0, d], { fill: COLOUR.ellipsoid, "fill-opacity": 0.12, "stroke-opacity": 0.6 }),
    flat.map((axis, index) => ellipse([...axis, ...flat[(index + 1) % 3]], { fill: "none", "stroke-opacity": 0.3 })),
  ];
}

function drawBalance(poses, frame) {
  const com = poses.com[frame], ground = poses.ground[frame], length = ARROW * camera.size;
  const trail = poses.com.slice(indexAt(poses.time, poses.time[frame] - TRAIL), frame + 1).map((point) => add(point, com, -1));
  const pushed = shown.section.strips.find(({ colour }) => colour === "push")?.bars.some(isNow);
  return [
    camera.lines([trail], COLOUR.com, 1.5, { opacity: 0.7 }),
    camera.lines([[[0, 0, 0], [0, 0, ground]]], COLOUR.com, 1, { "stroke-dasharray": "2 4" }),
    arrow(poses.load[frame], length, "force"),
    (poses.others?.[frame] ?? []).map((site) => [
      circle(site.slice(0, 3), 6, { class: "other", fill: COLOUR.support, stroke: "#fff", "stroke-width": 1.2 }),
      arrow(site.slice(3), length, "support", site.slice(0, 3)),
    ]),
    pushed && arrow(poses.push[frame], PUSH_ARROW * length, "push"),
    circle([0, 0, 0], 7.5, { class: "com", fill: COLOUR.com, stroke: "#fff", "stroke-width": 1.2 }),
    // Rings of different sizes, which all show where the points coincide.
    groundPoints(poses).map((key, index) => defined(poses[key][frame]) &&
      circle([...poses[key][frame], ground], 2.5 + 2.8 * index, { class: key, fill: index ? "none" : COLOUR[key], stroke: COLOUR[key], "stroke-width": 2 })),
  ];
}

function circle(point, r, attributes) {
  const [cx, cy] = camera.project(point);
  return svg("circle", { cx, cy, r, ...attributes });
}

// From the CoM, or another point. `load` is in body weights.
function arrow(load, length, key, from = [0, 0, 0]) {
  if (!defined(load)) return null;
  const start = camera.project(from), [dx, dy] = camera.direction(load.map((value) => value * length));
  const size = Math.hypot(dx, dy), tip = add(start, [dx, dy]);
  if (size < 12) return null;
  const barb = (side) => add(tip, [-dx + (side * dy) / 2, -dy - (side * dx) / 2], 9 / size);
  const lines = [[start, tip], [barb(1), tip, barb(-1)]];
  return [path(lines, "#fff", 5.5), path(lines, COLOUR[key], 3, { class: key })];
}

// Names the place that was asked for, or else each finding at this instant, and rings its joint or foot, or else the CoM.
function drawMarks(poses, frame, feet) {
  const now = shown.section.findings.flatMap(({ level, places }) => places.filter(isNow).map((place) => ({ level, place })));
  const asked = shown.place?.name || shown.place?.part;
  const marks = asked ? [now.find(({ place }) => place === shown.place) ?? { place: shown.place }] : now.filter(({ place }) => place.name);
  return marks.slice(0, MAX_MARKS).map(({ level, place: { name, part } }, index) => {
    const sole = poses.soles[frame][feet.indexOf(part)], caption = [name, part].filter(Boolean).join(": ");
    const point = sole?.reduce((sum, corner) => add(sum, corner, 1 / sole.length), [0, 0, 0]) ?? poses.joints[part]?.[frame] ?? [0, 0, 0];
    const colour = level === "fault" ? COLOUR.fault : COLOUR.bout, y = 18 + 17 * index;
    return svg("g", { class: "mark" },
      circle(point, 16, { fill: colour, "fill-opacity": 0.1, stroke: colour, "stroke-width": 2.5 }),
      path([[[14, y + 4], [14 + 6.6 * caption.length, y + 4], camera.project(point)]], colour, 1, { opacity: 0.5 }),
      label(14, y, caption, { fill: colour, "font-size": 12, "font-weight": 600 }));
  });
}

const CAMERA_BUTTONS = [
  ["↶", "Turn left", () => camera.turn(0.35)],
  ["↷", "Turn right", () => camera.turn(-0.35)],
  ["Side", "Look from the side", () => camera.look(-Math.PI / 2, 0.05)],
  ["Top", "Look from above", () => camera.look(-Math.PI / 2, Math.PI / 2)],
  ["−", "Move away", () => (camera.zoom = Math.max(camera.zoom / 1.25, 0.25))],
  ["+", "Move closer", () => (camera.zoom = Math.min(camera.zoom * 1.25, 6))],
];
$("camera").append(...CAMERA_BUTTONS.map(([text, name, act]) =>
  html("button", { "aria-label": name, title: name, onclick: () => [act, drawScene].forEach((step) => step()) }, text)));
onDrag($("scene"), ({ dx, dy, event }) => {
  if (event.shiftKey) camera.pan = add(camera.pan, [dx, dy]);
  else camera.turn(-dx / 120, dy / 160);
  drawScene();
});
on("section", () => {
  const { motion } = shown.section;
  if (!motion) return;
  [camera, prints] = [new Camera(motion.poses), footprints(motion)];
  $("ghost").parentNode.hidden = !motion.ghost;
  showKey(motion, shown.section.strips);
});
$("ghost").onchange = drawScene;
on("time", drawScene);
on("size", () => shown.section.motion && drawScene());
