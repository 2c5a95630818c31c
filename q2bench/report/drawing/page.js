"use strict";
// Hands the page's charts to Observable Plot. Users' names only ever become text nodes.

const { methods, charts } = JSON.parse(d3.select("#data").text());
const hidden = new Set();
const tooltip = d3.select("#tooltip");
const MOST_BANDS = 8;
const labelOf = (method) => methods[method].label;
const colourOf = (point) => methods[point.method].colour;
const rule = (mark, value) => (value === null ? null : mark([value], { strokeDasharray: "4 3" }));
const bottomAxis = (label, more) => ({ label, labelAnchor: "center", labelArrow: "none", labelOffset: 35, grid: true, ...more });
const roomFor = (rows, width) => Math.min(0.45 * width, 16 + 7.5 * d3.max(rows, (row) => labelOf(row).length));
const rowNames = (room) => Plot.axisY({ tickFormat: labelOf, tickSize: 0, lineWidth: room / 12 - 1, textOverflow: "ellipsis-middle" });

// Each form gives Plot's options, and its stops: the places at which values are read out.
const FORMS = {
  curves(panel, points, rows, width) {
    const byMethod = d3.groups(points, (point) => point.method), log = panel.log && points.some((point) => point.value > 0);
    const marks = byMethod.map(([method, own]) => {
      const { colour, dashes } = methods[method], common = { x: "x", className: `method-${method}` };
      const band = { ...common, y1: "low", y2: "high", opacity: 0.15, className: `band method-${method}` };
      if (own.length === 1) return [Plot.ruleX(own, { ...band, stroke: colour, strokeWidth: 4 }), Plot.dot(own, { ...common, y: "value", fill: colour })];
      const stroke = { stroke: colour, strokeWidth: 2, strokeLinecap: "butt", strokeDasharray: dashes.map((length) => 2 * length).join(" ") };
      return [Plot.areaY(own, { ...band, fill: colour }), Plot.line(own, { ...common, y: "value", ...stroke })];
    });
    // A curve's value at a step is its last one at or before it.
    const at = (x) => byMethod.filter(([, own]) => x <= own.at(-1).x).flatMap(([, own]) => own.findLast((point) => point.x <= x) ?? []);
    const end = d3.max(panel.points, (point) => point[1]) || 1;
    return {
      height: Math.min(320, Math.max(210, 0.6 * width)), marginLeft: 56, className: rows.length > MOST_BANDS ? "crowded" : "plot",
      x: bottomAxis(panel.x, { domain: [0, end], ticks: 5, tickFormat: d3.format(end > 1 ? "~s" : "~g") }),
      y: { label: panel.y, labelAnchor: "center", labelArrow: "none", grid: true, nice: true, ticks: 5, ...(log ? { type: "log", tickFormat: "~g" } : { zero: true }) },
      marks: [rule(Plot.ruleY, panel.reference), marks],
      stops: d3.sort(new Set(points.map((point) => point.x))).map((x) => (
        { x, heading: `${panel.x}: ${x.toLocaleString("en")}`, points: () => d3.sort(at(x), (point) => -point.value) })),
    };
  },
  intervals(panel, points, rows, width, all) {
    const marginLeft = roomFor(all, width);
    return {
      height: 56 + 22 * all.length, marginLeft,
      x: bottomAxis(panel.x, { ticks: (width - marginLeft) / 60, inset: 10 }),
      y: { type: "band", domain: rows, label: null },
      marks: [
        rowNames(marginLeft), rule(Plot.ruleX, panel.reference),
        Plot.ruleY(points, { x1: "low", x2: "high", y: "method", stroke: colourOf, strokeWidth: 11, opacity: 0.4 }),
        Plot.dot(points, { x: "value", y: "method", fill: colourOf, r: 3.5 }),
      ],
      stops: points.map((point) => ({ y: point.method, heading: `${panel.title}: ${panel.x}`, points: () => [point] })),
    };
  },
  matrix(panel, points, rows, width, all) {
    const room = roomFor(all, width), axis = { type: "band", domain: rows, label: null }, place = { x: "x", y: "method" };
    const cells = d3.sort(points.filter((point) => !hidden.has(point.x)), (point) => rows.indexOf(point.method));
    const text = { ...place, text: (point) => point.text.split(" ")[0], fontSize: 11 };
    return {
      width: Math.max(width, room + 40 * rows.length), height: 26 + 0.75 * room + 28 * all.length, marginLeft: room, marginRight: 0, marginBottom: 16 + 0.75 * room,
      x: { ...axis, tickFormat: labelOf, tickRotate: -45, tickSize: 0 }, y: axis,
      color: { type: "linear", scheme: "rdbu", domain: [-0.45, 1.45] },
      marks: [
        rowNames(room), Plot.cell(cells, { ...place, fill: "value" }),
        Plot.text(cells, { ...text, filter: (point) => !point.bold }), Plot.text(cells, { ...text, filter: "bold", fontWeight: "bold" }),
      ],
      stops: cells.map((point) => ({ x: point.x, y: point.method, heading: `Probability of beating ${labelOf(point.x)}`, points: () => [point] })),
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
  const span = (stop, axis) => {
    const { apply, bandwidth = 1, range } = plot.scale(axis);
    return axis in stop ? [apply(stop[axis]), apply(stop[axis]) + bandwidth] : d3.extent(range);
  };
  function show(stop, picked) {
    closeTooltip();
    const [[left, right], [top, bottom]] = [span(stop, "x"), span(stop, "y")];
    const cursor = d3.select(plot).append("path").attr("class", "cursor").attr("d", `M${left},${top}H${right}V${bottom}H${left}Z`);
    pick(plot, picked);
    tooltip.property("hidden", false).select("strong").text(stop.heading);
    const rows = tooltip.select("table").text("").selectAll().data(stop.points()).join("tr").classed("picked", (point) => point.method === picked);
    rows.append("td").append((point) => d3.select(`button[data-method="${point.method}"] span`).node().cloneNode(true));
    rows.append("td").text((point) => point.text);
    const box = cursor.node().getBoundingClientRect(), { width, height } = tooltip.node().getBoundingClientRect();
    const within = (value, most) => Math.max(0, Math.min(value, most));
    tooltip.style("left", `${scrollX + within(box.left, document.documentElement.clientWidth - width)}px`);
    tooltip.style("top", `${scrollY + within(box.bottom + height < innerHeight ? box.bottom + 4 : box.top - height - 4, innerHeight)}px`);
  }
  d3.select(plot).on("pointerleave", closeTooltip).on("pointermove", (event) => {
    const [x, y] = d3.pointer(event), stop = d3.least(stops, (each) => Math.hypot(d3.mean(span(each, "x")) - x, d3.mean(span(each, "y")) - y));
    const nearest = plot.classList.contains("crowded") && d3.least(stop.points(), (point) => Math.abs(plot.scale("y").apply(point.value) - y));
    show(stop, nearest?.method);
  });
}

function draw(figure) {
  const chart = charts[figure.dataset.chart], rows = chart.methods.filter((method) => !hidden.has(method));
  figure.querySelectorAll(".panel").forEach((place, index) => {
    const panel = chart.panels[index], width = place.clientWidth;
    const points = panel.points.filter(([method]) => !hidden.has(method))
      .map(([method, x, value, low, high, text, bold]) => ({ method, x, value, low, high, text, bold }));
    const { stops, ...options } = FORMS[chart.form](panel, points, rows, width, chart.methods);
    const plot = Plot.plot({ width, marginTop: 10, marginBottom: 40, style: "font-size: 12px", ...options });
    if (stops.length) makeReadable(plot, stops);
    place.lastElementChild.replaceWith(plot);
  });
}

function drawAll() {
  document.querySelectorAll("figure").forEach(draw);
  d3.selectAll("tr[data-method]").property("hidden", function () { return hidden.has(Number(this.dataset.method)); });
  d3.selectAll("button[data-method]").attr("aria-pressed", (_, method) => !hidden.has(method));
}

d3.selectAll("button[data-method]").data(methods.keys())
  .on("click", (_, method) => hidden.delete(method) || hidden.add(method))
  .on("pointerenter", (_, method) => pick(document.body, hidden.has(method) ? undefined : method))
  .on("pointerleave", () => pick(document.body));
d3.select("#show-all").on("click", () => hidden.clear());
d3.select("#hide-all").on("click", () => methods.forEach((_, method) => hidden.add(method)));
d3.select("#methods").on("click", drawAll);
addEventListener("resize", drawAll);
drawAll();
