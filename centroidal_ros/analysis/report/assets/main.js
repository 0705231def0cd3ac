// The ranking of the sections, the links into the page, and the start.

const { remark, noun, sections } = JSON.parse($("data").textContent);

function showRanking() {
  const labels = [...new Set(sections.flatMap(({ tiles }) => tiles.map((tile) => tile.label)))];
  const rows = sections.map((section) => {
    const tiles = labels.map((name) => section.tiles.find((tile) => tile.label === name));
    const cells = tiles.map((tile) => [tile?.text ?? "–", tile?.value, tile?.doubt]);
    return { section, cells: [[section.name, section.name], ...cells], choose: () => showSection(section) };
  });
  sortableTable($("ranking"), [noun[0].toUpperCase() + noun.slice(1), ...labels].map((name) => ({ label: name })), rows);
  on("section", () => rows.forEach((row) => row.node?.setAttribute("aria-current", row.section === shown.section)));
  $("ranking").hidden = $("name").hidden = false;
}

// #t=SECONDS, or #clip=NAME&frame=N. Among several recordings, #file=NAME chooses one.
function followLink() {
  const link = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")), name = link.get(noun);
  const named = sections.find((section) => section.name === name) ?? sections.find((section) => section.aliases.includes(name));
  const section = named ?? shown.section ?? sections[0];
  if (section !== shown.section) showSection(section);
  const time = link.has("frame") && section.fps ? parseFloat(link.get("frame")) / section.fps : parseFloat(link.get("t"));
  const [start, end] = section.motion?.span ?? [-Infinity, Infinity];
  let fault = "";
  if (time < start - 1e-3 || time > end + 1e-3) fault = `The link leads outside the motion, which runs from ${start} to ${end} s.`;
  if (name !== null && !named) fault = `This report has no ${noun} “${name}”.`;
  if (Number.isFinite(time) && (named || name === null)) goTo({ start: time });
  $("bad-link").textContent = fault;
  $("bad-link").hidden = !fault;
}

// Browsers limit how often the address may change, so this waits for a pause.
function writeLink() {
  clearTimeout(writeLink.timer);
  writeLink.timer = setTimeout(() => {
    const { name, fps, motion } = shown.section, parts = [];
    if (sections.length > 1 || fps) parts.push(`${noun}=${encodeURIComponent(name)}`);
    if (motion) parts.push(fps ? `frame=${frameNumber()}` : `t=${+shown.time.toFixed(4)}`);
    history.replaceState(null, "", `#${parts.join("&")}`);
  }, 200);
}

$("remark").textContent = remark;
if (sections.length > 1) showRanking();
followLink();
addEventListener("hashchange", followLink);
for (const change of ["section", "time"]) on(change, writeLink);
let pageWidth = document.body.clientWidth;
new ResizeObserver(() => {
  if (pageWidth !== (pageWidth = document.body.clientWidth)) announce("size");
}).observe(document.body);
