"use strict";
// Draws the page's figures. Users' names only ever become text nodes.

const { methods, charts } = JSON.parse(document.getElementById("data").textContent);
const switchedOff = new Set();
const tooltip = document.getElementById("tooltip");
const isOn = (method) => !switchedOff.has(method);
const MOST_BANDS = 8, NARROWEST_PANEL = 260;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const text = (x, y, anchor, content, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, content);
const line = (x1, y1, x2, y2, more = {}) => svg("line", { x1, y1, x2, y2, stroke: "#e6e6e6", ...more });
const REFERENCE = { stroke: "#000", "stroke-dasharray": "4 3" };

function stroke(method, width) {
  const { colour, dashes } = methods[method];
  const pattern = dashes.map((length) => length * width).join(" ") || "none";
  return { fill: "none", stroke: colour, "stroke-width": width, "stroke-dasharray": pattern };
}
const key = (method) => svg("svg", { class: "key" }, line(0, 4, 26, 4, stroke(method, 2.5)));
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "12px system-ui, sans-serif";
const widthOf = (label) => Math.ceil(ruler.measureText(label).width);

// Variants differ at the end of their names, so it is the middle that goes.
function cut(label, room) {
  const kept = Math.max(1, Math.floor(((label.length * room) / widthOf(label) - 1) / 2));
  return widthOf(label) > room ? `${label.slice(0, kept)}…${label.slice(-kept)}` : label;
}

function asTick(value) {
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 0.00099)) return Number(value.toPrecision(3)).toExponential();
  return value.toLocaleString("en", { notation: size >= 1000 ? "compact" : "standard", maximumSignificantDigits: 4 });
}
function asValue(value) {
  const size = Math.abs(value);
  return size >= 1e6 || (size && size < 0.01) ? value.toPrecision(3) : value.toFixed(size < 10 ? 3 : 1);
}
const asInterval = (series, i) => (series.low[i] === null ? "" : `[${asValue(series.low[i])}, ${asValue(series.high[i])}]`);

// A map from `values` onto the pixels from `start` to `end`, with round ticks.
function scale(values, start, end, { log = false, margin = 0, count = 5 } = {}) {
  values = values.filter((value) => value !== null);
  log &&= values.some((value) => value > 0);
  if (log) values = values.filter((value) => value > 0).map(Math.log10);
  let low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
  let high = values.reduce((a, b) => Math.max(a, b), low);
  if (log) [low, high] = [Math.floor(low), Math.ceil(high + 1e-9)];
  else {
    const room = high > low ? margin * (high - low) : Math.abs(high) * 0.05 || 1;
    [low, high] = [low === 0 ? 0 : low - room, high + room];
  }
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = log ? Math.ceil(rough) : power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.75);
  const first = Math.ceil(low / step - 1e-9);
  const ticks = Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step + 0);
  const place = (value) => (log ? Math.log10(Math.max(value, 10 ** low)) : value);
  const map = (value) => start + ((place(value) - low) / (high - low)) * (end - start);
  return Object.assign(map, { ticks: log ? ticks.map((tick) => 10 ** tick) : ticks });
}

// `rows` are [series, index] pairs.
function showTooltip(event, heading, rows, picked = null) {
  const row = ([series, i]) => {
    const cells = [[key(series.method), methods[series.method].label], [asValue(series.value[i])], [asInterval(series, i)]];
    return html("tr", series.method === picked ? { class: "picked" } : {}, ...cells.map((parts, column) => html("td", column === 2 ? { class: "quiet" } : {}, ...parts)));
  };
  tooltip.replaceChildren(html("strong", {}, heading), html("table", {}, ...rows.map(row)));
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const fitsRight = event.clientX + width + 32 < innerWidth;
  tooltip.style.left = `${Math.max(0, fitsRight ? event.clientX + 16 : event.clientX - width - 16)}px`;
  tooltip.style.top = `${Math.max(0, Math.min(event.clientY + 16, innerHeight - height - 4))}px`;
}

function onHover(node, show, hide = () => {}) {
  node.addEventListener("pointermove", show);
  node.addEventListener("pointerleave", () => {
    tooltip.hidden = true;
    hide();
  });
  return node;
}

// Brings one method forward in all that `root` holds. With null, none.
function pick(root, method) {
  for (const group of root.querySelectorAll("g[data-method]")) {
    const picked = Number(group.dataset.method) === method;
    group.setAttribute("class", method === null ? "" : picked ? "picked" : "faded");
  }
}

function frame(panel, width, height, left, right, x) {
  const bottom = height - 40, middle = (left + right) / 2;
  const centred = (words, y, more) => {
    const label = cut(words, width - 24);
    return text(Math.min(middle, width - 4 - widthOf(label) / 2), y, "middle", label, more);
  };
  return svg("svg", { width, height, role: "img", "aria-label": panel.title },
    centred(panel.title, 16, { class: "title" }),
    ...x.ticks.flatMap((tick) => [line(x(tick), 24, x(tick), bottom), text(x(tick), bottom + 15, "middle", asTick(tick))]),
    line(left, bottom, right, bottom, { stroke: "#888" }),
    centred(panel.x, height - 8));
}

function curvePanel(panel, width) {
  const shown = panel.series.filter((series) => isOn(series.method));
  const height = Math.round(Math.min(320, Math.max(220, 0.62 * width))), left = 54, right = width - 16, bottom = height - 40;
  const x = scale([0, ...panel.series.map((series) => series.x.at(-1))], left, right);
  const numbers = shown.flatMap((series) => [...series.value, ...series.low, ...series.high]);
  const y = scale([0, panel.reference, ...numbers], bottom, 24, { log: panel.log, margin: 0.04 });
  const root = frame(panel, width, height, left, right, x);
  root.classList.toggle("crowded", shown.length > MOST_BANDS);
  root.append(
    ...y.ticks.flatMap((tick) => [line(left, y(tick), right, y(tick)), text(left - 5, y(tick) + 4, "end", asTick(tick))]),
    text(0, 0, "middle", panel.y, { transform: `translate(12 ${(bottom + 24) / 2}) rotate(-90)` }));
  if (panel.reference !== null) root.append(line(left, y(panel.reference), right, y(panel.reference), REFERENCE));
  for (const series of shown) {
    const points = (values) => values.map((value, i) => `${x(series.x[i]).toFixed(1)},${y(value).toFixed(1)}`);
    const group = svg("g", { "data-method": series.method }), fill = methods[series.method].colour;
    if (series.low[0] !== null) {
      group.append(svg("polygon", { class: "band", fill, points: [...points(series.low), ...points(series.high).reverse()].join(" ") }));
    }
    group.append(series.x.length > 1
      ? svg("polyline", { points: points(series.value).join(" "), ...stroke(series.method, 1.8) })
      : svg("circle", { cx: x(series.x[0]), cy: y(series.value[0]), r: 3, fill }));
    root.append(group);
  }
  const cursor = line(0, 24, 0, bottom, { stroke: "#888", visibility: "hidden" });
  root.append(cursor);
  const places = [...new Set(shown.flatMap((series) => series.x))];
  const nearest = (items, distance) => items.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  return onHover(root, (event) => {
    if (!shown.length) return;
    const box = root.getBoundingClientRect();
    const at = nearest(places, (place) => Math.abs(x(place) - event.clientX + box.left));
    // A curve's value at a step is its last one at or before it.
    const rows = shown.filter((series) => series.x[0] <= at && at <= series.x.at(-1))
      .map((series) => [series, series.x.findLastIndex((place) => place <= at)])
      .sort(([a, i], [b, j]) => b.value[j] - a.value[i]);
    filled(cursor, { x1: x(at), x2: x(at), visibility: "visible" }, []);
    const height = ([series, i]) => Math.abs(y(series.value[i]) - event.clientY + box.top);
    const picked = shown.length > MOST_BANDS ? nearest(rows, height)[0].method : null;
    pick(root, picked);
    showTooltip(event, `${panel.x}: ${at.toLocaleString("en")}`, rows, picked);
  }, () => {
    cursor.setAttribute("visibility", "hidden");
    pick(root, null);
  });
}

function intervalPanel(panel, rows, width, labelRoom) {
  const shown = panel.series.filter((series) => isOn(series.method));
  const height = 72 + 22 * rows.length, left = labelRoom + 16, right = width - 16;
  const numbers = shown.flatMap((series) => [...series.value, ...series.low, ...series.high]);
  const x = scale([panel.reference, ...numbers], left, right, { margin: 0.06, count: Math.max(4, (right - left) / 60) });
  const root = frame(panel, width, height, left, right, x);
  if (panel.reference !== null) root.append(line(x(panel.reference), 24, x(panel.reference), height - 40, REFERENCE));
  for (const series of shown) {
    const y = 39 + 22 * rows.indexOf(series.method), { colour, label } = methods[series.method];
    const group = svg("g", { "data-method": series.method }, svg("rect", { y: y - 11, width, height: 22, fill: "transparent" }));
    if (labelRoom) group.append(text(left - 8, y + 4, "end", cut(label, labelRoom)));
    if (series.low[0] !== null) {
      group.append(line(x(series.low[0]), y, x(series.high[0]), y, { stroke: colour, "stroke-width": 11, opacity: 0.4 }));
    }
    group.append(svg("circle", { cx: x(series.value[0]), cy: y, r: 3.5, fill: colour }));
    root.append(onHover(group, (event) => showTooltip(event, `${panel.title}: ${panel.x}`, [[series, 0]])));
  }
  return root;
}

function matrix(chart, rows) {
  const cell = (row, column) => {
    const panel = chart.panels[chart.methods.indexOf(column)], series = panel.series.find((each) => each.method === row);
    if (!series) return html("td");
    const [value] = series.value, resolved = panel.bold.includes(row);
    const colour = `rgb(${value > 0.5 ? "33 102 172" : "178 24 43"} / ${Math.abs(value - 0.5)})`;
    const node = html("td", { style: `background: ${colour}; font-weight: ${resolved ? "bold" : "normal"}` }, value.toFixed(2));
    return onHover(node, (event) => showTooltip(event, `Probability of beating ${methods[column].label}`, [[series, 0]]));
  };
  const label = (method) => cut(methods[method].label, 200);
  return html("table", {},
    html("thead", {}, html("tr", {}, html("th"), ...rows.map((column) => html("th", {}, html("span", {}, label(column)))))),
    html("tbody", {}, ...rows.map((row) => html("tr", {}, html("th", {}, label(row)), ...rows.map((column) => cell(row, column))))));
}

function draw(chart, room) {
  const rows = chart.methods.filter(isOn), count = chart.panels.length;
  if (chart.form === "matrix") return [matrix(chart, rows)];
  const columnsIn = (width, narrowest) => Math.ceil(count / Math.ceil(count / Math.max(1, Math.floor(width / narrowest))));
  if (chart.form === "curves") {
    const width = Math.floor(room / columnsIn(room, NARROWEST_PANEL));
    const names = rows.toSorted((a, b) => a - b).map((method) => html("span", {}, key(method), methods[method].label));
    // With many methods, the switches above are the legend.
    const legend = names.length > MOST_BANDS ? [] : [html("div", { class: "legend" }, ...names)];
    return [...chart.panels.map((panel) => curvePanel(panel, width)), ...legend];
  }
  const labelRoom = Math.floor(Math.min(0.4 * room, 220, Math.max(28, ...rows.map((method) => widthOf(methods[method].label)))));
  const columns = columnsIn(room - labelRoom, 190), width = Math.floor((room - labelRoom) / columns);
  return chart.panels.map((panel, index) =>
    index % columns ? intervalPanel(panel, rows, width, 0) : intervalPanel(panel, rows, width + labelRoom, labelRoom));
}

function drawAll() {
  const places = [...document.querySelectorAll("figure")].map((figure) => [figure, figure.clientWidth - 1]);
  for (const [figure, room] of places) {
    figure.querySelector(".panels").replaceChildren(...draw(charts[figure.dataset.chart], room));
  }
  for (const row of document.querySelectorAll("tr[data-method]")) row.hidden = !isOn(Number(row.dataset.method));
  for (const button of document.querySelectorAll("button[data-method]")) {
    button.setAttribute("aria-pressed", isOn(Number(button.dataset.method)));
  }
}

function button(attributes, action, ...children) {
  const node = html("button", { type: "button", ...attributes }, ...children);
  node.addEventListener("click", () => {
    action();
    drawAll();
  });
  return node;
}

document.getElementById("methods").append(
  ...methods.map(({ name, label }, method) => {
    const toggle = () => switchedOff.delete(method) || switchedOff.add(method);
    const node = button({ "data-method": method, title: `Show or hide ${name}` }, toggle, key(method), label);
    node.addEventListener("pointerenter", () => pick(document, isOn(method) ? method : null));
    node.addEventListener("pointerleave", () => pick(document, null));
    return node;
  }),
  button({}, () => switchedOff.clear(), "Show all"),
  button({}, () => methods.forEach((_, method) => switchedOff.add(method)), "Hide all"));
addEventListener("resize", drawAll);
drawAll();
