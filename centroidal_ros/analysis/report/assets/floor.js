// The floor of the 3D view: a grid, and footprints, which stand on blocks where they are higher.

const RISER = 40; // [mm] above the floor from which a footprint is on a step
const PRINTS_WITHIN = 4; // [s]

// The sole where it is flattest in each stance, in the world, laid level. A `level` floor has them all on it.
function footprints({ poses, feet, level }) {
  return feet.flatMap((_, foot) => stretches(poses.contact.map((row) => row[foot])).map(([first, last]) => {
    const tilt = (frame) => extent(poses.soles[frame][foot].map((corner) => corner[2])).reduce((low, high) => high - low);
    let frame = (first + last) >> 1;
    for (let other = first; other <= last; other++) if (tilt(other) < tilt(frame) - 5) frame = other;
    const corners = poses.soles[frame][foot].map((corner) => add(corner, poses.com[frame]));
    const z = level ? poses.com[frame][2] + poses.ground[frame] : extent(corners.map((corner) => corner[2]))[0];
    return { foot, z, start: poses.time[first], end: poses.time[last], outline: corners.map(([x, y]) => [x, y, z]) };
  }));
}

function drawFloor(camera, frame, allPrints) {
  const { time, com, ground } = camera.poses, reach = 0.8 * camera.size;
  const here = (point) => add(point, com[frame], -1);
  const prints = allPrints.filter(({ start, end, outline }) =>
    start < time[frame] + PRINTS_WITHIN && end > time[frame] - PRINTS_WITHIN && Math.hypot(...here(outline[0]).slice(0, 2)) < reach);
  const underFoot = com[frame][2] + ground[frame], lowest = extent([underFoot, ...prints.map(({ z }) => z)])[0];
  const level = underFoot - lowest > RISER ? lowest : underFoot;
  const blocks = prints.filter(({ z }) => z - level > RISER).map((print) => block(print, level, 0.06 * camera.size).map((face) => face.map(here)));
  const depth = (faces) => dot(faces.at(-1)[0], camera.towards);
  return [
    grid(camera, com[frame], level - com[frame][2], reach),
    blocks.sort((a, b) => depth(a) - depth(b)).map((faces) => svg("g", { class: "step" },
      faces.map((face, index) => camera.lines([closed(face)], COLOUR.axis, 1, { fill: index < 4 ? "#dfe4ec" : "#f1f4f8" })))),
    prints.filter(({ start }) => start <= time[frame]).map(({ foot, outline }) =>
      camera.lines([closed(outline.map(here))], colourOf(foot), outline.length > 2 ? 1 : 7, { fill: colourOf(foot), opacity: 0.16 })),
  ];
}

// A disc with lines that are fixed to the world, so that they show the body's travel.
function grid(camera, [x, y], z, reach) {
  const spacing = camera.size > 1100 ? 250 : 100, lines = [];
  for (const [axis, centre] of [x, y].entries()) {
    for (let at = Math.ceil((centre - reach) / spacing) * spacing - centre; at < reach; at += spacing) {
      const half = Math.sqrt(Math.max(reach ** 2 - at ** 2, 0));
      lines.push([-half, half].map((end) => (axis ? [end, at, z] : [at, end, z])));
    }
  }
  const rim = Array.from({ length: 49 }, (_, step) => [reach * Math.cos((step * Math.PI) / 24), reach * Math.sin((step * Math.PI) / 24), z]);
  return [camera.lines([rim], "#e6eaf0", 1, { fill: "#f8fafc" }), camera.lines(lines, "#dde3eb", 1, { class: "grid" })];
}

// Four sides and then the top of a block under a footprint, lined up with the sole.
function block({ outline, z }, level, rim) {
  const far = outline.reduce((best, corner) => (Math.hypot(...add(corner, outline[0], -1)) > Math.hypot(...add(best, outline[0], -1)) ? corner : best));
  const angle = Math.atan2(far[1] - outline[0][1], far[0] - outline[0][0]);
  const [along, across] = [[Math.cos(angle), Math.sin(angle), 0], [-Math.sin(angle), Math.cos(angle), 0]];
  const [[a, b], [c, d]] = [along, across].map((axis) => extent(outline.map((corner) => dot(corner, axis))));
  const top = [[a - rim / 4, c - rim], [b + rim / 4, c - rim], [b + rim / 4, d + rim], [a - rim / 4, d + rim]]
    .map(([u, v]) => add(add([0, 0, z], along, u), across, v));
  const down = ([x, y]) => [x, y, level];
  return [...top.map((corner, index) => [corner, top[(index + 1) % 4], down(top[(index + 1) % 4]), down(corner)]), top];
}
