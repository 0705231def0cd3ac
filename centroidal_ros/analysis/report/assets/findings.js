// The warnings, the tiles and the findings of a section. Whatever has a place leads there.

const MAX_PLACES = 4; // buttons under one finding; the bars have the rest

function tileNode({ label, text, detail, doubt, place }) {
  const content = [html("small", {}, label), html("b", {}, text), detail && html("small", {}, fromOrigin(detail)), doubtMark(doubt)];
  if (!place || !shown.section.motion) return html("div", { class: "tile" }, content);
  return html("button", { class: "tile", onclick: () => visit(place) }, content);
}

function findingNode({ level, text, doubt, places }) {
  const leads = places.length > 0 && shown.section.motion;
  const sentence = leads ? html("button", { class: "go", onclick: () => visit(places[0]) }, fromOrigin(text)) : fromOrigin(text);
  const others = leads && places.length > 1 && html("div", { class: "places" },
    places.slice(0, MAX_PLACES).map((place) => html("button", { class: "place", onclick: () => visit(place) }, place.label)));
  return html("li", { class: level }, html("span", { class: "level" }, level), html("div", {}, sentence, doubtMark(doubt), others));
}

on("section", () => {
  const { name, about, warnings, tiles, findings, gait } = shown.section;
  const parts = { "Over time": "over-time", "From above": "above", ...(gait && { Gait: "gait", Steps: "steps" }) };
  $("jumps").replaceChildren(...Object.entries(parts).map(([text, id]) => html("button", { onclick: () => $(id).scrollIntoView() }, text)));
  $("name").textContent = name;
  $("about").textContent = about + (shown.origin ? `. Times count from ${shown.origin} s.` : "");
  $("warnings").replaceChildren(...warnings.map((text) => html("li", { class: "warning" }, fromOrigin(text))));
  $("tiles").replaceChildren(...tiles.map(tileNode));
  $("findings").replaceChildren(...findings.map(findingNode));
  $("verdict").hidden = !findings.length;
});
