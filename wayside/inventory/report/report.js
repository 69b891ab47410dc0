"use strict";
const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);
const everyRow = index.id.map((_, row) => row);
const COLOURS = ["#1f6fd0", "#e39400", "#1b9e5a", "#8a4fc7", "#00a0b0", "#d6452f", "#7b8d1c", "#7a5540", "#e0609d", "#4a5866"];

// Cards

const plainCards = [...byId("cards").children];
const packs = document.querySelectorAll("script[type='application/gzip']");
const unpacked = new Map();
const PAGE = packs.length ? 60 : plainCards.length;
let rows = everyRow;
let wanted = PAGE;
let category = "";
let latestListing = 0;

async function unpack(number) {
  const bytes = Uint8Array.from(atob(packs[number].textContent), (letter) => letter.charCodeAt(0));
  const template = document.createElement("template");
  template.innerHTML = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  return [...template.content.children];
}

async function card(row) {
  if (row < plainCards.length) return plainCards[row];
  const place = row - plainCards.length;
  const number = Math.floor(place / index.packSize);
  if (!unpacked.has(number)) unpacked.set(number, unpack(number));
  return (await unpacked.get(number))[place % index.packSize];
}

async function list() {
  const listing = ++latestListing;
  const cards = await Promise.all(rows.slice(0, wanted).map(card));
  if (listing !== latestListing) return;
  byId("cards").replaceChildren(...cards);
  byId("more").hidden = wanted >= rows.length;
  byId("matching").textContent = `${rows.length.toLocaleString("en")} ${category.replaceAll("_", " ")} found`;
}

function filter() {
  const text = byId("search").value.trim().toLowerCase();
  const [status, change, ordered] = [byId("status").value, byId("change").value, byId("ordered").checked];
  const hasStatus = (row) => (status ? status === "any" || index.status[row] === status : text || index.status[row] !== "rejected");
  rows = everyRow.filter(
    (row) =>
      hasStatus(row) &&
      (!category || index.category[row] === category) &&
      (!change || index.change[row] === change) &&
      (!ordered || index.ordered[row]) &&
      index.id[row].toLowerCase().includes(text),
  );
  wanted = PAGE;
  list();
  draw();
}

// Plan

const canvas = byId("plan");
const pen = canvas.getContext("2d");
const colourOf = new Map();
const view = { x: 0, y: 0, scale: 1 }; // the centre in metres, and pixels a metre
let chosen = -1;
let drag = null;
const screenX = (x) => canvas.clientWidth / 2 + (x - view.x) * view.scale;
const screenY = (y) => canvas.clientHeight / 2 - (y - view.y) * view.scale;

function fit() {
  const points = [...rows.map((row) => [index.x[row], index.y[row]]), ...index.route.flat()];
  if (!points.length) return;
  const [across, up] = [0, 1].map((axis) =>
    points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]),
  );
  view.x = (across[0] + across[1]) / 2;
  view.y = (up[0] + up[1]) / 2;
  view.scale = 0.88 * Math.min(canvas.clientWidth / (across[1] - across[0] + 4), canvas.clientHeight / (up[1] - up[0] + 4));
  draw();
}

function draw() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineJoin = pen.lineCap = "round";
  pen.font = "11px system-ui, sans-serif";
  for (const [colour, lineWidth] of [["#e6eaed", Math.max(3, 4 * view.scale)], ["#9aa6b0", 1]]) {
    pen.beginPath();
    for (const leg of index.route) leg.forEach(([x, y], step) => pen[step ? "lineTo" : "moveTo"](screenX(x), screenY(y)));
    Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke();
  }
  const inView = rows.filter((row) => {
    const [x, y] = [screenX(index.x[row]), screenY(index.y[row])];
    return x > -10 && x < width + 10 && y > -10 && y < height + 10;
  });
  for (const row of inView.toReversed()) drawAsset(row, inView.length);
  if (inView.length <= 150) drawLabels(inView);
  if (chosen >= 0) ring(chosen, 12, "#1c2630", 2.5);
  drawScale(width, height);
}

function ring(row, radius, strokeStyle, lineWidth) {
  pen.beginPath();
  pen.arc(screenX(index.x[row]), screenY(index.y[row]), radius, 0, 2 * Math.PI);
  Object.assign(pen, { strokeStyle, lineWidth }).stroke();
}

function drawAsset(row, crowd) {
  const [x, y, colour] = [screenX(index.x[row]), screenY(index.y[row]), colourOf.get(index.category[row])];
  pen.fillStyle = colour;
  if (crowd > 3000) return pen.fillRect(x - 1, y - 1, 2, 2);
  const radius = crowd > 400 ? 2.5 : 4;
  if (index.ordered[row]) ring(row, radius + 3.5, "#b3261e", 1.3);
  if (index.status[row] === "rejected" || index.change[row] === "missing") {
    pen.beginPath();
    for (const side of [radius, -radius]) {
      pen.moveTo(x - radius, y - side);
      pen.lineTo(x + radius, y + side);
    }
    return Object.assign(pen, { strokeStyle: colour, lineWidth: 2 }).stroke();
  }
  ring(row, radius, colour, 1.8);
  if (index.status[row] === "verified") pen.fill();
}

function drawLabels(inView) {
  const taken = inView.map((row) => [screenX(index.x[row]) - 5, screenY(index.y[row]), 10]);
  pen.fillStyle = "#46515b";
  for (const row of inView) {
    const [width, y] = [pen.measureText(index.id[row]).width, screenY(index.y[row])];
    const isFree = (x) => taken.every(([left, top, span]) => x > left + span || x + width < left || Math.abs(y - top) > 11);
    const x = [10, -10 - width].map((step) => screenX(index.x[row]) + step).find(isFree);
    if (x === undefined) continue;
    taken.push([x, y, width]);
    pen.fillText(index.id[row], x, y + 4);
  }
}

function drawScale(width, height) {
  const power = 10 ** Math.floor(Math.log10(140 / view.scale));
  const metres = power * [5, 2, 1].find((step) => step * power * view.scale <= 140.1);
  pen.fillStyle = "#46515b";
  pen.fillRect(14, height - 16, metres * view.scale, 3);
  pen.fillText(metres >= 1000 ? `${metres / 1000} km` : `${+metres.toPrecision(1)} m`, 14, height - 22);
  pen.fillText("↑ grid north", width - 80, height - 14);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(Math.max(view.scale * factor, 1e-5), 300);
  view.x += (x - canvas.clientWidth / 2) * (1 / view.scale - 1 / scale);
  view.y -= (y - canvas.clientHeight / 2) * (1 / view.scale - 1 / scale);
  view.scale = scale;
  draw();
}

function assetAt({ offsetX, offsetY }) {
  let [nearest, least] = [-1, 12];
  for (const row of rows) {
    const distance = Math.hypot(screenX(index.x[row]) - offsetX, screenY(index.y[row]) - offsetY);
    if (distance < least) [nearest, least] = [row, distance];
  }
  return nearest;
}

async function choose(row) {
  chosen = row;
  draw();
  const copy = row < 0 ? null : (await card(row)).cloneNode(true);
  copy?.removeAttribute("id");
  if (chosen === row) byId("chosen").replaceChildren(...(copy ? [copy] : []));
}

// Events

canvas.onpointerdown = (event) => {
  drag = { x: event.clientX, y: event.clientY, from: { ...view } };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  const row = drag ? -1 : assetAt(event);
  byId("tip").hidden = row < 0;
  if (row >= 0) {
    byId("tip").textContent = `${index.id[row]} · ${index.category[row].replaceAll("_", " ")}`;
    Object.assign(byId("tip").style, { left: `${event.offsetX + 12}px`, top: `${event.offsetY + 12}px` });
  }
  if (!drag) return;
  view.x = drag.from.x - (event.clientX - drag.x) / view.scale;
  view.y = drag.from.y + (event.clientY - drag.y) / view.scale;
  draw();
};
canvas.onpointerup = (event) => {
  if (drag && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < 4) choose(assetAt(event));
  drag = null;
};
canvas.onpointercancel = () => (drag = null);
canvas.onpointerleave = () => (byId("tip").hidden = true);
canvas.ondblclick = (event) => zoom(2.5, event.offsetX, event.offsetY);
canvas.onwheel = (event) => {
  if (!event.ctrlKey) return; // the plain wheel scrolls the page
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY);
};
byId("closer").onclick = () => zoom(2);
byId("farther").onclick = () => zoom(0.5);
byId("fit").onclick = fit;
byId("more").onclick = () => {
  wanted += 2 * PAGE;
  list();
};
for (const id of ["search", "status", "change", "ordered"]) byId(id).oninput = filter;
const legend = document.querySelectorAll("[data-category]");
legend.forEach((button, place) => {
  colourOf.set(button.dataset.category, (button.firstChild.style.background = COLOURS[place % COLOURS.length]));
  button.onclick = () => {
    category = category === button.dataset.category ? "" : button.dataset.category;
    for (const other of legend) other.setAttribute("aria-pressed", other.dataset.category === category);
    filter();
  };
});
for (const link of document.querySelectorAll("[data-asset]")) {
  link.onclick = (event) => {
    event.preventDefault();
    const row = index.id.indexOf(link.dataset.asset);
    Object.assign(view, { x: index.x[row], y: index.y[row], scale: Math.max(view.scale, 6) });
    choose(row);
    canvas.scrollIntoView({ block: "nearest" });
  };
}
addEventListener("resize", draw);
filter();
fit();
