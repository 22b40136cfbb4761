// Charts over time, drawn by Plotly. It reads markup in text, so it is given none of the users'.

import { dateOf, element, empty, refill } from "./dom.js";

let loading = null;

function library() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => reject((loading = null));
    const src = "page/static/plotly.min.js";
    document.head.append(element("script", { src, onload: () => resolve(window.Plotly), onerror }));
  });
  return loading;
}

/** What a colour of the style sheet is under the present theme. */
function colour(name, opacity = 1) {
  const probe = document.body.appendChild(element("i", { style: `color: var(--${name})` }));
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red}, ${green}, ${blue}, ${opacity})`;
}

function trace({ name, values, tone = "accent", isFilled }, times, format, suffix) {
  const known = values.filter((each) => each != null).length;
  return {
    name,
    x: times.map(dateOf),
    y: values,
    mode: known < 3 || known < values.length / 2 ? "lines+markers" : "lines",
    line: {
      color: colour(tone),
      width: tone === "muted" ? 1.5 : 2,
      dash: tone === "muted" ? "4px,4px" : "solid",
    },
    marker: { size: 5 },
    fill: isFilled ? "tozeroy" : "none",
    fillcolor: colour(tone, 0.08),
    hovertemplate: `%{y:${format}}${suffix}`,
  };
}

function shapes({ stretches = [], commands = [] }, stop, chosen) {
  const whole = { yref: "paper", y0: 0, y1: 1 };
  const bands = stretches.map((each) => ({
    ...whole,
    type: "rect",
    layer: "below",
    x0: dateOf(each.since),
    x1: dateOf(each.until ?? stop),
    fillcolor: colour(each.forgotten ? "muted" : "flag", each.since === chosen ? 0.28 : 0.15),
    line: { width: 1, color: colour(each.forgotten ? "muted" : "flag", 0.45) },
  }));
  const lines = commands
    .filter((each) => each.time)
    .map((each) => ({
      ...whole,
      type: "line",
      x0: dateOf(each.time),
      x1: dateOf(each.time),
      line: { width: 1.5, dash: "dot", color: colour("ink", 0.7) },
    }));
  return [...bands, ...lines];
}

/** `lines` have a name, values and a tone. `onChoose` gets the time on which someone clicks. */
export async function draw(box, chart) {
  const { title, times, lines, period, isShare, top, suffix = "", marks = {}, chosen } = chart;
  if (!lines[0].values.some((each) => each != null)) {
    return refill(box, chart.lacking, () => empty(...chart.lacking));
  }
  const plotly = await library().catch(() => null);
  if (!plotly) return refill(box, "lost", () => empty("The chart could not be loaded"));
  refill(box, "chart", () => element("div", { role: "img", "aria-label": `${title} over time` }));
  const plot = box.firstChild;
  const facts = JSON.stringify([chart, colour("ink"), box.clientWidth]);
  if (plot.facts === facts || !box.clientWidth) return;

  const axis = { fixedrange: true, zeroline: false, gridcolor: colour("line"), automargin: true };
  const layout = {
    width: box.clientWidth,
    height: box.clientHeight,
    margin: { l: 8, r: 8, t: 8, b: 8 },
    font: { family: getComputedStyle(box).fontFamily, size: 11, color: colour("muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("line"),
      font: { color: colour("ink") },
    },
    shapes: shapes(marks, period.stop, chosen),
    xaxis: {
      ...axis,
      type: "date",
      range: [dateOf(period.start), dateOf(period.stop)],
      showgrid: false,
      nticks: Math.floor(box.clientWidth / 90),
      tickformat:
        period.stop - period.start > 86400
          ? "%b %e %H:%M"
          : period.stop - period.start > 600
            ? "%H:%M"
            : "%H:%M:%S",
      hoverformat: "%b %e, %H:%M:%S",
      ticklabelstandoff: 6,
      spikecolor: colour("muted"),
      spikethickness: -1,
    },
    yaxis: {
      ...axis,
      ...(top ? { range: [0, 1.03 * top] } : { rangemode: "tozero" }),
      nticks: 6,
      tickformat: isShare ? "~%" : ",~r",
      ticksuffix: suffix,
      ticklabelstandoff: 6,
    },
  };
  const traces = lines.map((each) => trace(each, times, isShare ? ".1%" : ",.1f", suffix));
  const isNew = !plot.facts;
  plot.facts = facts;
  await plotly.react(plot, traces, layout, { displayModeBar: false });
  if (isNew && chart.onChoose) plot.addEventListener("click", (event) => choose(plot, event), true);
  plot.chart = chart;
}

function choose(plot, event) {
  const { left, width } = plot.querySelector(".nsewdrag").getBoundingClientRect();
  const { start, stop } = plot.chart.period;
  const perPixel = (stop - start) / width;
  plot.chart.onChoose(start + (event.clientX - left) * perPixel, 6 * perPixel);
}
