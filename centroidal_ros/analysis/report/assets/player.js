// What is shown: a section, an instant and a span of time. Each part of the page listens for changes.

const shown = { section: null, time: 0, range: [0, 1], place: null, origin: 0, playing: false };
const listeners = { section: [], time: [], range: [], size: [] };
const on = (change, listener) => listeners[change].push(listener);
const announce = (change) => listeners[change].forEach((listener) => listener());

const MIN_RANGE = 0.05; // [s]
const FAR_ORIGIN = 1e5; // [s]: later times, such as Unix times, are shown from the first whole second
const timeText = (time, digits) => (time - shown.origin).toFixed(digits);
// A sentence with the instants that it names counted from the origin too.
const fromOrigin = (text) => text.replace(/\d{6,}\.(\d+)/g, (time, { length }) =>
  (shown.origin && time >= shown.origin && time <= wholeRange()[1] + 1 ? timeText(time, length) : time));
const wholeRange = () => shown.section.motion.span;
const poseIndex = () => indexAt(shown.section.motion.poses.time, shown.time);
const frameNumber = () => Math.floor(shown.time * shown.section.fps + 0.02);
const inGap = (time) => shown.section.motion.gaps.some(([start, end]) => start + 1e-4 < time && time < end - 1e-4);

function showSection(section) {
  const range = section.motion?.span ?? [0, 1];
  const origin = range[0] < FAR_ORIGIN ? 0 : Math.floor(range[0]);
  Object.assign(shown, { section, range, origin, time: range[0], place: null, playing: false });
  $("play").textContent = "Play";
  document.body.classList.toggle("still", !section.motion);
  announce("section");
  if (section.motion) ["range", "time"].forEach(announce);
}

// `place` is one that was asked for, for the view to mark.
function seek(time, place = null) {
  if (!shown.section.motion) return;
  Object.assign(shown, { time: clamp(time, ...wholeRange()), place });
  const [from, to] = shown.range;
  if (shown.time < from || shown.time > to) setRange(shown.time - 0.1 * (to - from), to - from);
  announce("time");
}

function setRange(from, length) {
  const [start, end] = wholeRange();
  length = Math.min(Math.max(length, MIN_RANGE), end - start);
  from = clamp(from, start, end - length);
  shown.range = [from, from + length];
  announce("range");
}

// The cursor keeps its place in the plots.
function zoom(factor) {
  const [from, to] = shown.range;
  setRange(shown.time - factor * (shown.time - from), factor * (to - from));
}

// To a finding's place. The plots close in on one that would be too narrow to see.
function goTo(place) {
  if (!shown.section.motion) return;
  const { start, end = start, at } = place;
  play(false);
  const length = Math.max(4 * (end - start), 10);
  if (shown.range[1] - shown.range[0] > 4 * length) setRange((start + end - length) / 2, length);
  seek(at ?? start, place);
}

// The same, from a control that may be far from the view.
function visit(place) {
  goTo(place);
  $("scene").scrollIntoView({ block: "nearest" });
}

function stepFrames(count) {
  const { fps, motion } = shown.section, times = motion.poses.time;
  play(false);
  seek(fps ? (frameNumber() + count) / fps : times[clamp(poseIndex() + count, 0, times.length - 1)]);
}

// Over the span that the plots show, again and again.
function play(playing) {
  if (playing === shown.playing) return;
  shown.playing = playing;
  $("play").textContent = playing ? "Pause" : "Play";
  if (!playing) return announce("time");
  let before = performance.now();
  const tick = (now) => {
    if (!shown.playing) return;
    const time = shown.time + (clamp(now - before, 0, 500) / 1000) * $("speed").value;
    before = now;
    seek(time > shown.range[1] ? shown.range[0] : time);
    play.request = requestAnimationFrame(tick);
  };
  cancelAnimationFrame(play.request);
  play.request = requestAnimationFrame(tick);
}

function onKey(event) {
  if (!shown.section.motion || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches(event.key === " " ? "button, select" : "select")) return;
  const step = (sign) => (event.shiftKey ? seek(shown.time + sign) : stepFrames(sign));
  const action = {
    " ": () => play(!shown.playing), ArrowLeft: () => step(-1), ArrowRight: () => step(1),
    "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: () => zoom(1e9),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

on("section", () => ([$("seek").min, $("seek").max] = shown.range));
on("time", () => {
  const frame = shown.section.fps ? `frame ${frameNumber()} · ` : "";
  $("seek").value = shown.time;
  $("clock").textContent = `${frame}${timeText(shown.time, 3)} s`;
});
$("play").onclick = () => play(!shown.playing);
$("back").onclick = () => stepFrames(-1);
$("forward").onclick = () => stepFrames(1);
$("seek").oninput = () => seek(+$("seek").value);
$("zoom-in").onclick = () => zoom(0.5);
$("zoom-out").onclick = () => zoom(2);
$("zoom-all").onclick = () => zoom(1e9);
addEventListener("keydown", onKey);
// Space presses a button that the keyboard reached. After a click it plays.
addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());
