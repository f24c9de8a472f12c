// Draws the views that explorer.py worked out. Every name is set as text, and never as markup.
// A method or a dataset is known by its position, `at`. `chooser` comes from report.js.
const explorer = document.getElementById("explorer");
const data = JSON.parse(explorer.dataset.views);
const panel = document.getElementById("panel");
const byId = (id) => document.getElementById(id);
const chosen = (filter) => byId(filter)?.value ?? "";
const currentMetric = () => data.metrics[chooser.selectedIndex];
const currentView = () => currentMetric().views[`${chosen("domain")}|${chosen("size")}`];

function make(tag, attributes = {}, ...children) {
  const element = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function numberCell(value, digits, kind = "") {
  if (value === null) return make("td", { class: `number ${kind}` }, "-");
  const text = value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return make("td", { class: `number ${kind}`, "data-value": value }, text);
}

const secondsCell = (value, kind) => numberCell(value, value < 1 ? 2 : value < 100 ? 1 : 0, kind);

function openingCell(name, open, ...more) {
  const button = make("button", { type: "button", class: "open" }, name);
  button.addEventListener("click", open);
  return make("th", { scope: "row" }, button, ...more);
}

const methodCell = (at, ...more) => openingCell(data.methods[at].name, () => openMethod(at), ...more);
const datasetCell = (at) => openingCell(data.datasets[at].name, () => openDataset(at));

// A view stores its methods column by column. This returns an object for each, best first.
function methodsOf(view) {
  const methods = view.methods.at.map(() => ({}));
  for (const [key, values] of Object.entries(view.methods)) {
    values.forEach((value, row) => { methods[row][key] = value; });
  }
  return methods;
}

const isShown = (method) => ["", data.methods[method.at].family].includes(chosen("family"));

function drawRanks(view) {
  const methods = methodsOf(view);
  const percent = (rank) => Math.min(Math.max((rank - 1) / (methods.length - 1 || 1), 0), 1) * 100;
  const interval = (kind, rank) => {
    const style = `left:${percent(rank - view.margin)}%;right:${100 - percent(rank + view.margin)}%`;
    return make("span", { class: kind, style });
  };
  const rows = methods.filter(isShown).map((method) => {
    const dot = make("span", { class: method.outranked ? "dot hollow" : "dot", style: `left:${percent(method.rank)}%` });
    const track = make("div", { class: "track" }, interval("band", methods[0].rank), interval("interval", method.rank), dot);
    const flags = method.last ? [" ", make("span", { class: "flag" }, `last on ${method.last}`)] : [];
    return make("tr", {},
      methodCell(method.at, ...flags),
      make("td", { class: "picture" }, track),
      numberCell(method.rank, 2),
      numberCell(method.gap, currentMetric().digits),
      secondsCell(method.seconds, "time"));
  });
  byId("ranks").tBodies[0].replaceChildren(...rows);
}

const svgText = (x, y, anchor, words, kind = "") => make("svg:text", { x, y, "text-anchor": anchor, class: kind }, words);
const gridLine = (d) => make("svg:path", { class: "grid", d });
const exponentOf = (method) => Math.log10(Math.max(method.seconds, 1e-3));

// Lay out the plot of rank against time. Its time axis spans whole powers of ten.
function frontLayout(timed, count) {
  const width = byId("time").clientWidth;
  const height = Math.min(200 + 14 * count, 600);
  const [left, top, bottom] = [34, 22, height - 40];
  const first = Math.floor(Math.min(...timed.map(exponentOf)) - 0.05);
  const last = Math.ceil(Math.max(...timed.map(exponentOf)) + 0.05);
  const xOf = (exponent) => left + ((width - left - 16) * (exponent - first)) / (last - first);
  const yOf = (rank) => top + ((bottom - top - 8) * (rank - 1)) / (count - 1 || 1);
  return { width, height, left, top, bottom, first, last, xOf, yOf };
}

function frontAxes({ width, height, left, top, bottom, first, last, xOf, yOf }, count) {
  const parts = [svgText((left + width) / 2, height - 4, "middle", data.time_unit), svgText(0, 10, "start", "Average rank")];
  for (let exponent = first; exponent <= last; exponent++) {
    parts.push(gridLine(`M${xOf(exponent)} ${top}V${bottom}`));
    parts.push(svgText(xOf(exponent), bottom + 16, "middle", String(Number(`1e${exponent}`))));
  }
  const every = count > 10 ? 5 * Math.ceil(count / 50) : 1;
  for (let rank = 1; rank <= count; rank++) {
    if (rank > 1 && rank % every) continue;
    parts.push(gridLine(`M${left} ${yOf(rank)}H${xOf(last)}`));
    parts.push(svgText(left - 6, yOf(rank) + 4, "end", rank));
  }
  return parts;
}

function drawFront(view) {
  const methods = methodsOf(view);
  const timed = methods.filter((method) => method.seconds !== null);
  byId("time").hidden = !timed.length;
  if (!timed.length) return;

  const layout = frontLayout(timed, methods.length);
  const points = timed.map((method) => ({ ...method, x: layout.xOf(exponentOf(method)), y: layout.yOf(method.rank) }));
  const front = points.filter((point) => point.unbeaten);
  const steps = front.map((point, at) => (at ? `V${point.y}H${point.x}` : `M${point.x} ${point.y}`));
  const shown = points.filter(isShown);
  const dots = shown.map((point) => {
    const look = { cx: point.x, cy: point.y, r: 5, class: point.unbeaten ? "unbeaten" : "" };
    const dot = make("svg:circle", look, make("svg:title", {}, data.methods[point.at].name));
    dot.addEventListener("click", () => openMethod(point.at));
    return dot;
  });

  const svg = byId("front");
  svg.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
  svg.replaceChildren(...frontAxes(layout, methods.length), make("svg:path", { class: "front", d: steps.join("") }), ...dots);
  nameWhereThereIsRoom(svg, shown, layout);
}

// The front is named first. A name goes beside its dot, where it covers no other dot or name.
function nameWhereThereIsRoom(svg, points, layout) {
  const taken = points.map(({ x, y }) => ({ x: x - 5, y: y - 5, width: 10, height: 10 }));
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  // The places to try: pixels to the right and down, and the text's anchor. Only the front gets them all.
  const sides = [[-8, 4, "end"], [8, 4, "start"], [-4, -9, "end"], [0, -9, "middle"], [4, 18, "start"], [0, 18, "middle"]];
  for (const point of [...points].sort((a, b) => b.unbeaten - a.unbeaten)) {
    for (const [right, down, anchor] of point.unbeaten ? sides : sides.slice(0, 2)) {
      const kind = point.unbeaten ? "name unbeaten" : "name";
      const name = svgText(point.x + right, point.y + down, anchor, data.methods[point.at].name, kind);
      const box = svg.appendChild(name).getBBox();
      const fits = box.x >= layout.left && box.x + box.width <= layout.width && box.y + box.height <= layout.bottom;
      if (fits && !taken.some((other) => overlap(box, other))) {
        taken.push(box);
        break;
      }
      name.remove();
    }
  }
}

function drawDatasets(view) {
  const { ranks, scores, digits } = currentMetric();
  const shown = methodsOf(view).filter(isShown).map((method) => method.at);
  const rows = view.datasets.map((at) => {
    const least = Math.min(...shown.map((method) => ranks[at][method]));
    const best = shown.filter((method) => ranks[at][method] === least && scores[at][method] !== null);
    const names = best.length > 2 ? `${best.length} methods` : best.map((method) => data.methods[method].name).join(", ");
    return make("tr", {},
      datasetCell(at),
      make("td", { class: "domain" }, data.datasets[at].domain),
      numberCell(data.datasets[at].rows, 0),
      make("td", { class: "winner" }, names),
      numberCell(scores[at][best[0]] ?? null, digits));
  });
  byId("datasets").tBodies[0].replaceChildren(...rows);
}

// Show some cells of the table of scores, best first. A cell is a dataset's position and a method's.
function openPanel(title, about, corner, cells, headingOf) {
  const { ranks, scores, gaps, digits, name } = currentMetric();
  const valueIn = (matrix, [dataset, method]) => matrix[dataset][method];
  const rankOf = (cell) => valueIn(ranks, cell) ?? Infinity;
  cells.sort((a, b) => rankOf(a) - rankOf(b) || valueIn(gaps, a) - valueIn(gaps, b));
  const rows = cells.map((cell) => make("tr", {},
    headingOf(...cell),
    numberCell(valueIn(scores, cell), digits),
    numberCell(valueIn(ranks, cell), valueIn(ranks, cell) % 1 ? 1 : 0),
    numberCell(valueIn(gaps, cell), digits),
    secondsCell(valueIn(data.seconds, cell), "time")));
  const causes = cells.map((cell) => valueIn(data.causes, cell)).filter(Boolean);

  byId("panel-title").textContent = title;
  byId("panel-about").textContent = `${about} The scores are ${name}.`;
  panel.querySelector("thead button").textContent = corner;
  panel.querySelector("tbody").replaceChildren(...rows);
  byId("causes").replaceChildren(...causes.map((cause) => make("li", {}, cause)));
  forgetOrder(panel);
  if (!panel.open) panel.showModal();
  panel.scrollTop = 0;
}

function openMethod(at) {
  const { name, family } = data.methods[at];
  const cells = currentView().datasets.map((dataset) => [dataset, at]);
  openPanel(name, `Its family is “${family}”.`, "dataset", cells, datasetCell);
}

function openDataset(at) {
  const { name, domain, rows } = data.datasets[at];
  const size = rows === null ? "" : `, and a run trains on ${rows.toLocaleString("en")} rows`;
  const cells = data.methods.map((_, method) => [at, method]);
  openPanel(name, `Its domain is “${domain}”${size}.`, "method", cells, (_, method) => methodCell(method));
}

function forgetOrder(within) {
  for (const heading of within.querySelectorAll("[aria-sort]")) heading.removeAttribute("aria-sort");
}

function draw() {
  const view = currentView();
  byId("advice").textContent = view?.advice ?? (currentMetric().ranks ? "No dataset of that kind is ranked." : "No method is ranked.");
  byId("unranked").textContent = currentMetric().unranked;
  byId("evidence").textContent = view?.evidence ?? "";
  explorer.hidden = !view;
  if (!view) return;
  forgetOrder(explorer);
  for (const part of [drawRanks, drawFront, drawDatasets]) part(view);
}

byId("filters").addEventListener("change", draw);
byId("close").addEventListener("click", () => panel.close());
panel.addEventListener("click", (event) => event.target === panel && panel.close());
addEventListener("resize", () => currentView() && drawFront(currentView()));
draw();
