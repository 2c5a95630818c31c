"use strict";
// Hands the page's charts to Observable Plot. Users' names only ever become text nodes.

const { methods, charts } = JSON.parse(d3.select("#data").text());
// The address keeps the choice of methods, so a reload or a link does too.
const asked = new URLSearchParams(location.search).getAll("hide");
const hidden = new Set([...methods.keys()].filter((method) => asked.includes(methods[method].name)));
const tooltip = d3.select("#tooltip"), bar = document.getElementById("methods");
const MOST_BANDS = 8;
const MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };
const labelOf = (method) => methods[method].label;
const colourOf = (point) => methods[point.method].colour;
const within = (value, most) => Math.max(0, Math.min(value, most));
const shownOf = (panel) => panel.points.filter(([method]) => !hidden.has(method))
  .map(([method, x, value, low, high, text, brief, bold]) => ({ method, x, value, low, high, text, brief, bold }));

const rule = (mark, value) => (value === null ? null : mark([value], { strokeDasharray: "4 3" }));
const axis = (label, more) => ({ label, labelAnchor: "center", labelArrow: "none", grid: true, ticks: 5, ...more });
const bottomAxis = (label, more) => axis(label, { labelOffset: 35, ...more });
const roomForNames = (chart, width) => Math.min(0.45 * width, 26 + 7.5 * d3.max(chart.methods, (m) => labelOf(m).length));
const names = (mark, room, more) =>
  mark({ tickFormat: labelOf, tickSize: 0, lineWidth: room / 12 - 1.6, textOverflow: "ellipsis-middle", ...more });
const BAR = { stroke: colourOf, strokeWidth: 11, opacity: 0.4 }, DOT = { fill: colourOf, r: 3.5 };

// No height depends on which methods are shown.
function heightOf(chart, width) {
  if (chart.form === "intervals") return 56 + 22 * chart.methods.length;
  if (chart.form === "matrix") return 26 + 0.75 * roomForNames(chart, width) + 28 * chart.methods.length;
  return Math.min(320, Math.max(210, 0.6 * width));
}

function curve([method, points]) {
  const { colour, dashes } = methods[method], value = { x: "x", y: "value", className: `method-${method}` };
  const band = { x: "x", y1: "low", y2: "high", opacity: 0.15, className: `band method-${method}` };
  if (points.length === 1) return [Plot.ruleX(points, { ...BAR, ...band }), Plot.dot(points, { ...DOT, ...value })];
  const stroke = { stroke: colour, strokeWidth: 2, strokeLinecap: "butt", strokeDasharray: dashes.map((d) => 2 * d).join(" ") };
  return [Plot.areaY(points, { ...band, fill: colour }), Plot.line(points, { ...value, ...stroke })];
}

// Each form gives Plot's options, and its stops: the places at which values are read out.
const FORMS = {
  curves({ chart, panel, points, rows }) {
    const curves = d3.groups(points, (point) => point.method), end = d3.max(panel.points, ([, x]) => x) || 1;
    const y = panel.log && points.some((point) => point.value > 0) ? { type: "log", tickFormat: "~g" } : { zero: true };
    if (chart.sharesY) y.domain = d3.extent(chart.panels.flatMap(shownOf).flatMap((p) => [0, p.low, p.value, p.high]));
    // A curve's value at a step is its last one at or before it.
    const at = (x) => curves.flatMap(([, own]) => (x <= own.at(-1).x && own.findLast((point) => point.x <= x)) || []);
    return {
      className: rows.length > MOST_BANDS ? "crowded" : "plot",
      x: bottomAxis(panel.x, { domain: [0, end], tickFormat: d3.format(end > 1 ? "~s" : "~g") }),
      y: axis(panel.y, { nice: true, ...y }),
      marks: [rule(Plot.ruleY, panel.reference), curves.map(curve)],
      stops: d3.sort(new Set(points.map((point) => point.x))).map((x) => (
        { x, heading: `${panel.x}: ${x.toLocaleString("en")}`, points: () => d3.sort(at(x), (point) => -point.value) })),
    };
  },
  intervals({ chart, panel, points, rows, width }) {
    const marginLeft = roomForNames(chart, width), labelAnchor = 7 * panel.x.length > width - marginLeft ? "right" : "center";
    return {
      marginLeft,
      x: bottomAxis(panel.x, { ticks: Math.max(3, (width - marginLeft) / 60), inset: 10, labelAnchor }),
      y: { type: "band", domain: rows, label: null },
      marks: [
        names(Plot.axisY, marginLeft),
        rule(Plot.ruleX, panel.reference),
        Plot.ruleY(points, { ...BAR, x1: "low", x2: "high", y: "method" }),
        Plot.dot(points, { ...DOT, x: "value", y: "method" }),
      ],
      stops: points.map((point) => ({ y: point.method, heading: `${panel.title}: ${panel.x}`, points: () => [point] })),
    };
  },
  sweep({ panel, points }) {
    return {
      x: bottomAxis(panel.x, { type: "band", domain: points.map((point) => point.x), grid: false, ticks: undefined }),
      y: axis(panel.y, { nice: true }),
      marks: [
        Plot.line(points, { x: "x", y: "value", stroke: "#999" }),
        Plot.ruleX(points, { ...BAR, x: "x", y1: "low", y2: "high" }),
        Plot.dot(points, { ...DOT, x: "x", y: "value" }),
      ],
      stops: points.map((point) => ({ x: point.x, heading: `${panel.y} at ${panel.x} ${point.x}`, points: () => [point] })),
    };
  },
  matrix({ chart, points, rows, width }) {
    const room = roomForNames(chart, width), side = { type: "band", domain: rows, label: null };
    const cells = d3.sort(points.filter((point) => !hidden.has(point.x)), (point) => point.method);
    const text = { x: "x", y: "method", text: "brief", fontSize: 11 };
    return {
      width: Math.max(width, room + 34 * rows.length), marginLeft: room, marginRight: 0, marginBottom: 16 + 0.75 * room,
      x: side, y: side, color: { type: "linear", scheme: "rdbu", domain: [-0.45, 1.45] },
      marks: [
        names(Plot.axisY, room),
        names(Plot.axisX, room, { tickRotate: -45 }),
        Plot.cell(cells, { x: "x", y: "method", fill: "value" }),
        Plot.text(cells, { ...text, filter: (point) => !point.bold }),
        Plot.text(cells, { ...text, filter: "bold", fontWeight: "bold" }),
      ],
      stops: cells.map((point) => (
        { x: point.x, y: point.method, heading: `Probability of beating ${labelOf(point.x)}`, points: () => [point] })),
    };
  },
};

// Brings one method's curves forward in all that `root` holds. With no method, none.
function pick(root, method) {
  d3.select(root).classed("picking", method !== undefined).selectAll(".picked").classed("picked", false);
  d3.select(root).selectAll(`.method-${method}`).classed("picked", true);
}

function closeTooltip() {
  tooltip.property("hidden", true);
  d3.selectAll(".cursor").remove();
  d3.selectAll("svg.picking").each(function () { pick(this); });
}

function makeReadable(plot, stops) {
  const span = (stop, side) => {
    const { apply, bandwidth = 1, range } = plot.scale(side);
    return side in stop ? [apply(stop[side]), apply(stop[side]) + bandwidth] : d3.extent(range);
  };
  let current = plot.scale("x").type === "linear" && "x" in stops[0] ? stops.length - 1 : 0;
  function show(stop, picked) {
    closeTooltip();
    current = stops.indexOf(stop);
    const [[left, right], [top, bottom]] = [span(stop, "x"), span(stop, "y")];
    const cursor = d3.select(plot).append("path").attr("class", "cursor");
    cursor.attr("d", `M${left},${top}H${right}V${bottom}H${left}Z`);
    pick(plot, picked);
    tooltip.property("hidden", false).select("strong").text(stop.heading);
    const rows = tooltip.select("table").text("").selectAll().data(stop.points()).join("tr");
    rows.classed("picked", (point) => point.method === picked);
    rows.append("td").append((point) => d3.select(`button[data-method="${point.method}"] span`).node().cloneNode(true));
    rows.append("td").text((point) => point.text);
    const box = cursor.node().getBoundingClientRect(), { width, height } = tooltip.node().getBoundingClientRect();
    tooltip.style("left", `${scrollX + within(box.left, document.documentElement.clientWidth - width)}px`);
    const below = box.bottom + 4, above = box.top - height - 4;
    tooltip.style("top", `${scrollY + within(below + height < innerHeight ? below : above, innerHeight)}px`);
  }
  d3.select(plot).attr("tabindex", 0).attr("aria-describedby", "help").on("blur", closeTooltip)
    .on("pointerleave", (event) => event.pointerType === "touch" || closeTooltip())
    .on("focus", () => plot.matches(":focus-visible") && requestAnimationFrame(() => show(stops[current])))
    .on("keydown", (event) => {
      const move = MOVES[event.key];
      if (!move || event.altKey) return;
      event.preventDefault();
      show(stops[within(current + move, stops.length - 1)]);
    });
  d3.select(plot).on("pointermove click", (event) => {
    const [x, y] = d3.pointer(event);
    const stop = d3.least(stops, (each) => Math.hypot(d3.mean(span(each, "x")) - x, d3.mean(span(each, "y")) - y));
    const nearest = () => d3.least(stop.points(), (point) => Math.abs(plot.scale("y").apply(point.value) - y));
    show(stop, plot.classList.contains("crowded") ? nearest()?.method : undefined);
  });
}

function draw(place, chart, panel, width) {
  const rows = chart.methods.filter((method) => !hidden.has(method));
  const { stops, ...options } = FORMS[chart.form]({ chart, panel, points: shownOf(panel), rows, width });
  const nothing = { marks: [Plot.frame({ stroke: "#ddd" }), Plot.text(["Its methods are hidden."], { frameAnchor: "middle" })] };
  const plot = Plot.plot({
    width, height: heightOf(chart, width), style: "font-size: 12px",
    ariaLabel: `${panel.title} (${panel.y || panel.x}). ${chart.caption}`,
    ...(stops.length ? { marginTop: 10, marginBottom: 40, marginLeft: 56, ...options } : nothing),
  });
  plot.setAttribute("role", stops.length ? "application" : "img");
  if (stops.length) makeReadable(plot, stops);
  place.lastElementChild.replaceWith(plot);
}

function distanceFromMiddle(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return Math.max(top - innerHeight / 2, innerHeight / 2 - bottom);
}

// Panels are drawn a few at a time, from the middle of the screen outward, so that the page answers meanwhile.
const widths = new Map(), undrawn = new Map();
function drawAll(milliseconds = 0) {
  closeTooltip();
  for (const place of document.querySelectorAll(".panel")) widths.set(place, place.clientWidth);
  for (const figure of document.querySelectorAll("figure")) {
    const chart = charts[figure.dataset.chart];
    figure.querySelectorAll(".panel").forEach((place, index) => {
      place.lastElementChild.setAttribute("height", heightOf(chart, widths.get(place)));
      undrawn.set(place, () => draw(place, chart, chart.panels[index], widths.get(place)));
    });
  }
  document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`;
  drawSome(milliseconds);
}

let timer;
function drawSome(milliseconds) {
  const until = performance.now() + milliseconds;
  const distances = [...undrawn.keys()].map((place) => [distanceFromMiddle(place), place]);
  for (const [distance, place] of d3.sort(distances, ([each]) => each)) {
    if (distance > innerHeight / 2 && performance.now() > until) break;
    undrawn.get(place)();
    undrawn.delete(place);
  }
  document.body.classList.toggle("drawn", !undrawn.size);
  clearTimeout(timer);
  if (undrawn.size) timer = setTimeout(drawSome, 0, 50);
}

// Tables gain and lose rows, so the page is scrolled to keep what was in the middle of the screen there.
function applyChoice() {
  const anchor = d3.least(document.querySelectorAll("#verdicts, figure, body > .scroll, details, h2"), distanceFromMiddle);
  const before = anchor.getBoundingClientRect().top, isBelowButtons = bar.getBoundingClientRect().top < 1;
  for (const node of document.querySelectorAll("[data-methods]")) {
    node.classList.toggle("off", node.dataset.methods.trim().split(" ").some((method) => hidden.has(Number(method))));
  }
  d3.selectAll("button[data-method]").attr("aria-pressed", (method) => !hidden.has(method));
  d3.select("#hidden-methods").text(hidden.size ? `Hidden: ${[...hidden].map(labelOf).join(", ")}.` : "");
  if (isBelowButtons) scrollBy(0, anchor.getBoundingClientRect().top - before);
  drawAll();
}

// On paper every table is open, and shrinks if it must.
let folded = [];
function setPrinting(printing) {
  if (printing) folded = document.querySelectorAll("details:not([open])");
  for (const details of folded) details.open = printing;
  document.body.classList.toggle("printing", printing);
  for (const table of document.querySelectorAll(".scroll table")) {
    table.style.zoom = printing ? Math.min(1, table.parentNode.clientWidth / (table.offsetWidth + 2)) : "";
  }
  drawAll(printing ? Infinity : 0);
}

d3.selectAll("button[data-method]").data(methods.keys())
  .on("click", (_, method) => hidden.delete(method) || hidden.add(method))
  .on("pointerenter", (event, method) => event.pointerType === "touch" || hidden.has(method) || pick(document.body, method))
  .on("pointerleave", () => pick(document.body));
d3.select("#show-all").on("click", () => hidden.clear());
d3.select("#hide-all").on("click", () => methods.forEach((_, method) => hidden.add(method)));
d3.selectAll("#methods button").on("click.apply", () => {
  pick(document.body);
  applyChoice();
  const address = new URL(location);
  address.search = new URLSearchParams([...hidden].map((method) => ["hide", methods[method].name]));
  history.replaceState(null, "", address);
});
addEventListener("keydown", (event) => event.key === "Escape" && closeTooltip());
addEventListener("pointerdown", closeTooltip);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
// A phone's height changes as it scrolls.
addEventListener("resize", () => [...widths].some(([place, width]) => place.clientWidth !== width) && drawAll());
applyChoice();
