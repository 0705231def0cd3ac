// An orthographic camera that follows the body. Poses are in millimetres from the CoM, with z up.

const add = (a, b, factor = 1) => a.map((value, axis) => value + factor * (b[axis] ?? 0));
const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
const median = (values) => values.slice().sort((a, b) => a - b)[values.length >> 1];
const closed = (ring) => [...ring, ...ring.slice(0, 1)];
const STEADY = 1; // [s] on either side, over which the camera's height is averaged

class Camera {
  constructor(poses) {
    const some = poses.bones.filter((_, index) => index % Math.ceil(poses.bones.length / 50) === 0).map((bones) => bones.flat());
    const usual = (measure) => median(some.map((ends) => extent([0, ...ends.map(measure)])[1]));
    const ellipsoid = median(poses.ellipsoid.map((axes) => Math.hypot(...axes.map((axis) => axis[2]))));
    const floor = median(poses.ground);
    const [above, below] = [1, -1].map((up) => Math.max(usual((end) => up * end[2]), ellipsoid, up * floor));
    this.size = Math.max(above + below, 2 * usual((end) => Math.hypot(end[0], end[1])), 300); // [mm]
    this.middle = (above - below) / 2 - 0.04 * this.size;
    [this.poses, this.floor] = [poses, floor];
    const [dx, dy] = add(poses.com.at(-1), poses.com[0], -1);
    this.heading = Math.hypot(dx, dy) > this.size / 2 ? Math.atan2(dy, dx) : 0;
    this.zoom = 1;
    this.look(-0.95, 0.28);
  }

  // From an angle [rad] around the direction of travel, and one above the floor.
  look(around, above) {
    [this.azimuth, this.elevation, this.pan] = [this.heading + around, above, [0, 0]];
  }

  turn(around, above = 0) {
    this.azimuth += around;
    this.elevation = clamp(this.elevation + above, 0, Math.PI / 2);
  }

  aim(frame, width, height) {
    const { time, com } = this.poses;
    const near = com.slice(indexAt(time, time[frame] - STEADY), indexAt(time, time[frame] + STEADY) + 1);
    const sway = near.reduce((sum, point) => sum + point[2], 0) / near.length - com[frame][2];
    const [c, s, level, steep] = [this.azimuth, this.elevation].flatMap((angle) => [Math.cos(angle), Math.sin(angle)]);
    [this.right, this.up, this.towards] = [[-s, c, 0], [-steep * c, -steep * s, level], [level * c, level * s, steep]];
    // Closing in keeps the ground where it is in the picture, since the points of balance are on it.
    const middle = this.floor + (this.middle - this.floor) / Math.max(this.zoom, 1);
    this.target = [0, 0, middle + clamp(sway, -this.size / 4, this.size / 4)];
    this.scale = (this.zoom * Math.min(width, height)) / (1.3 * this.size); // [px/mm]
    this.centre = add([width / 2, height / 2], this.pan);
  }

  direction = (vector) => [this.scale * dot(vector, this.right), -this.scale * dot(vector, this.up)];
  project = (point) => add(this.centre, this.direction(add(point, this.target, -1)));
  lines = (lines, ...style) => path(lines.map((line) => line.map(this.project)), ...style);
}
