// Draws the views that explorer.py worked out. Every name is set as text, and never as markup.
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

function number(value, digits, kind = "") {
  if (value === null) return make("td", { class: `number ${kind}` }, "-");
  const text = value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return make("td", { class: `number ${kind}`, "data-value": value }, text);
}

const seconds = (value, kind) => number(value, value < 1 ? 2 : value < 100 ? 1 : 0, kind);

function opener(name, open, ...more) {
  const button = make("button", { type: "button", class: "open" }, name);
  button.addEventListener("click", open);
  return make("th", { scope: "row" }, button, ...more);
}

const methodCell = (at, ...more) => opener(data.methods[at].name, () => openMethod(at), ...more);
const datasetCell = (at) => opener(data.datasets[at].name, () => openDataset(at));

function methodsOf(view) {
  const columns = Object.entries(view.methods);
  return view.methods.at.map((_, row) => Object.fromEntries(columns.map(([key, values]) => [key, values[row]])));
}

const isShown = (method) => ["", data.methods[method.at].family].includes(chosen("family"));

function drawRanks(view) {
  const methods = methodsOf(view);
  const place = (rank) => Math.min(Math.max((rank - 1) / (methods.length - 1 || 1), 0), 1) * 100;
  const span = (kind, rank) =>
    make("span", { class: kind, style: `left:${place(rank - view.margin)}%;right:${100 - place(rank + view.margin)}%` });
  const rows = methods.filter(isShown).map((method) => {
    const dot = make("span", { class: method.outranked ? "dot hollow" : "dot", style: `left:${place(method.rank)}%` });
    const track = make("div", { class: "track" }, span("band", methods[0].rank), span("interval", method.rank), dot);
    const flags = method.last ? [" ", make("span", { class: "flag" }, `last on ${method.last}`)] : [];
    return make("tr", {}, methodCell(method.at, ...flags), make("td", { class: "picture" }, track),
      number(method.rank, 2), number(method.gap, currentMetric().digits), seconds(method.seconds, "time"));
  });
  byId("ranks").tBodies[0].replaceChildren(...rows);
}

function drawFront(view) {
  const methods = methodsOf(view);
  const timed = methods.filter((method) => method.seconds !== null);
  byId("time").hidden = !timed.length;
  if (!timed.length) return;
  const width = byId("time").clientWidth;
  const height = Math.min(200 + 14 * methods.length, 600);
  const [left, top, bottom] = [34, 22, height - 40];
  const exponents = timed.map((method) => Math.log10(Math.max(method.seconds, 1e-3)));
  const [first, last] = [Math.floor(Math.min(...exponents) - 0.05), Math.ceil(Math.max(...exponents) + 0.05)];
  const xOf = (exponent) => left + ((width - left - 16) * (exponent - first)) / (last - first);
  const yOf = (rank) => top + ((bottom - top - 8) * (rank - 1)) / (methods.length - 1 || 1);
  const text = (x, y, anchor, words, kind = "") => make("svg:text", { x, y, "text-anchor": anchor, class: kind }, words);
  const parts = [text((left + width) / 2, height - 4, "middle", "Seconds"), text(0, 10, "start", "Average rank")];
  for (let exponent = first; exponent <= last; exponent++) {
    parts.push(make("svg:path", { class: "grid", d: `M${xOf(exponent)} ${top}V${bottom}` }));
    parts.push(text(xOf(exponent), bottom + 16, "middle", String(Number(`1e${exponent}`))));
  }
  for (let rank = 1; rank <= methods.length; rank++) {
    if (methods.length > 10 && rank > 1 && rank % (5 * Math.ceil(methods.length / 50))) continue;
    parts.push(make("svg:path", { class: "grid", d: `M${left} ${yOf(rank)}H${xOf(last)}` }), text(left - 6, yOf(rank) + 4, "end", rank));
  }
  const points = timed.map((method, at) => ({ ...method, x: xOf(exponents[at]), y: yOf(method.rank) }));
  const steps = points.filter((point) => point.unbeaten).map((point, at) => (at ? `V${point.y}H${point.x}` : `M${point.x} ${point.y}`));
  parts.push(make("svg:path", { class: "front", d: steps.join("") }));
  const shown = points.filter(isShown);
  for (const point of shown) {
    const dot = make("svg:circle", { cx: point.x, cy: point.y, r: 5, class: point.unbeaten ? "unbeaten" : "" },
      make("svg:title", {}, data.methods[point.at].name));
    dot.addEventListener("click", () => openMethod(point.at));
    parts.push(dot);
  }
  const svg = byId("front");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren(...parts);
  nameWhereThereIsRoom(svg, shown, text, { left, right: width, bottom });
}

// The front is named first. A name goes beside its dot, where it covers no other dot or name.
function nameWhereThereIsRoom(svg, points, text, bounds) {
  const taken = points.map(({ x, y }) => ({ x: x - 5, y: y - 5, width: 10, height: 10 }));
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  const sides = [[-8, 4, "end"], [8, 4, "start"], [-4, -9, "end"], [0, -9, "middle"], [4, 18, "start"], [0, 18, "middle"]];
  for (const point of [...points].sort((a, b) => b.unbeaten - a.unbeaten)) {
    for (const [right, down, anchor] of point.unbeaten ? sides : sides.slice(0, 2)) {
      const name = text(point.x + right, point.y + down, anchor, data.methods[point.at].name, point.unbeaten ? "name unbeaten" : "name");
      const box = svg.appendChild(name).getBBox();
      const fits = box.x >= bounds.left && box.x + box.width <= bounds.right && box.y + box.height <= bounds.bottom;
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
    return make("tr", {}, datasetCell(at), make("td", { class: "domain" }, data.datasets[at].domain),
      number(data.datasets[at].rows, 0), make("td", { class: "winner" }, names), number(scores[at][best[0]] ?? null, digits));
  });
  byId("datasets").tBodies[0].replaceChildren(...rows);
}

// Each of the pairs is a dataset's position and a method's.
function openPanel(title, about, corner, pairs, heading) {
  const { ranks, scores, gaps, digits, name } = currentMetric();
  pairs.sort(([d, m], [e, n]) => (ranks[d][m] ?? Infinity) - (ranks[e][n] ?? Infinity) || gaps[d][m] - gaps[e][n]);
  const rows = pairs.map(([d, m]) => make("tr", {}, heading(d, m), number(scores[d][m], digits),
    number(ranks[d][m], ranks[d][m] % 1 ? 1 : 0), number(gaps[d][m], digits), seconds(data.seconds[d][m], "time")));
  byId("panel-title").textContent = title;
  byId("panel-about").textContent = `${about} The scores are ${name}.`;
  panel.querySelector("thead button").textContent = corner;
  panel.querySelector("tbody").replaceChildren(...rows);
  byId("causes").replaceChildren(...pairs.map(([d, m]) => data.causes[d][m]).filter(Boolean).map((cause) => make("li", {}, cause)));
  forgetOrder(panel);
  if (!panel.open) panel.showModal();
  panel.scrollTop = 0;
}

function openMethod(at) {
  const { name, family } = data.methods[at];
  openPanel(name, `Its family is “${family}”.`, "dataset", currentView().datasets.map((dataset) => [dataset, at]), datasetCell);
}

function openDataset(at) {
  const { name, domain, rows } = data.datasets[at];
  const size = rows === null ? "" : `, and a run trains on ${rows.toLocaleString("en")} rows`;
  openPanel(name, `Its domain is “${domain}”${size}.`, "method", data.methods.map((_, method) => [at, method]), (_, m) => methodCell(m));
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
