// The table, the findings and the player. Whatever came from a file is set as text.

const $ = (id) => document.getElementById(id);
const { remark, sections } = JSON.parse($("data").textContent);
const player = { motion: null, scene: null, time: 0, frame: -1, playing: false, turning: false };

function element(tag, content, className = "") {
  const made = document.createElement(tag);
  made.append(...[content].flat());
  made.className = className;
  return made;
}

function showRanking() {
  const labels = [...new Set(sections.flatMap((section) => Object.keys(section.figures)))];
  const rows = sections.map((section, index) => {
    const cells = [section.name, ...labels.map((label) => section.figures[label] ?? "–")];
    const row = element("tr", cells.map((text) => element("td", text)));
    row.tabIndex = 0;
    row.onclick = () => show(index);
    row.onkeydown = (event) => event.key === "Enter" && show(index);
    return row;
  });
  $("ranking").querySelector("thead").append(element("tr", ["Clip", ...labels].map((text) => element("th", text))));
  $("ranking").querySelector("tbody").append(...rows);
  $("ranking").hidden = $("name").hidden = false;
}

async function show(index) {
  const { name, figures, findings, motion, spans } = sections[index];
  document.querySelectorAll("tbody tr").forEach((row, at) => row.classList.toggle("chosen", at === index));
  $("name").textContent = name;
  $("figures").replaceChildren(
    ...Object.entries(figures).map(([label, value]) => element("div", [element("dt", label), element("dd", value)])));
  $("findings").replaceChildren(...findings.map(([level, text]) => element("li", text, level)));
  $("verdict").hidden = !findings.length;
  document.body.classList.toggle("still", !motion);
  play(false);
  player.motion = null;
  if (!motion) return;

  const scene = new Scene($("scene"), motion.poses);
  $("key").replaceChildren(...scene.key().map(([text, colour]) => {
    const item = element("li", text);
    item.style.setProperty("--dot", colour);
    return item;
  }));
  $("hint").textContent = "click to go there, drag to zoom" +
    (motion.thinned > 1 ? `; curves keep the extremes of every ${motion.thinned} instants` : "");
  $("seek").max = motion.duration;
  await Promise.all([drawTop($("top"), motion), drawPlots($("plots"), motion, spans)]);
  $("plots").on("plotly_click", (event) => seek(event.points[0].x));
  for (const id of ["plots", "top"]) $(id).on("plotly_afterplot", () => seek(player.time));
  Object.assign(player, { motion, scene, frame: -1 });
  seek(0);
}

function seek(time) {
  const { motion, scene } = player;
  if (!motion) return;
  player.time = $("seek").value = time;
  $("clock").value = `${time.toFixed(2)} s`;
  moveCursor($("cursor"), $("plots"), time);
  const later = motion.poses.time.findIndex((t) => t > time + 1e-4);
  const frame = Math.max((later < 0 ? motion.poses.time.length : later) - 1, 0);
  moveTopCursor($("here"), $("top"), motion.poses.com[frame]);
  // Drawing during a drag would snap the camera back.
  if (frame === player.frame || player.turning) return;
  player.frame = frame;
  scene.draw(frame);
}

function play(playing) {
  player.playing = playing;
  $("play").textContent = playing ? "Pause" : "Play";
}

function tick(now, before) {
  requestAnimationFrame((next) => tick(next, now));
  if (player.playing && player.motion) {
    const time = player.time + (Math.min(now - before, 500) / 1000) * $("speed").value;
    seek(time > player.motion.duration ? 0 : time);
  }
}

$("remark").textContent = remark;
$("play").onclick = () => play(!player.playing);
$("seek").oninput = () => seek(+$("seek").value);
$("scene").addEventListener("pointerdown", () => (player.turning = true), true);
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => setTimeout(() => (player.turning = false), 50), true);
}
if (sections.length > 1) showRanking();
show(Math.max(sections.findIndex((section) => section.motion), 0));
requestAnimationFrame((now) => tick(now, now));
