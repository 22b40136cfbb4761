// Overview: whether the application is well, now and over time.

import { draw } from "./charts.js";
import {
  bar,
  byId,
  capitalised,
  clock,
  count,
  dateOf,
  element,
  empty,
  figure,
  fill,
  measureOf,
  number,
  percent,
  refill,
  span,
  withCode,
} from "./dom.js";
import { get, isWarming, known, repeatedly } from "./server.js";

const VERDICTS = {
  ok: "is well",
  warning: "needs a look",
  error: "is not serving all its records",
};
const TROUBLES = { missing: "often missing", shifted: "values shifted", unknown: "new field" };
const FIELDS_SHOWN = 8;
let marks = { is_read: false, stretches: [], commands: [] };
let chosen = null; // the stretch, by when it began

export const range = () => Number(sessionStorage.getItem("range") ?? 900);

export function onRange(refresh) {
  const buttons = [...byId("ranges").children];
  const press = () =>
    buttons.forEach((e) => (e.ariaPressed = Number(e.dataset.seconds) === range()));
  for (const button of buttons) {
    button.addEventListener("click", () => {
      sessionStorage.setItem("range", button.dataset.seconds);
      press();
      refresh();
    });
  }
  press();
}

const refreshMarks = repeatedly(5, async () => {
  if (byId("overview").hidden) return;
  marks = await get("marks").catch((refusal) => ({ ...marks, failure: refusal.message }));
  update();
});

export function enter() {
  update();
  refreshMarks();
}

addEventListener("resize", () => update());

export function update() {
  if (!known.facts || byId("overview").hidden) return;
  const { status, series } = known.facts;
  byId("verdict").textContent =
    `${status.name} ${isWarming(status) ? "is warming up" : VERDICTS[status.state]}`;
  byId("summary").textContent = summary(status);
  refill(byId("problems"), status.problems, () => status.problems.map(problem));
  fill(
    byId("tiles"),
    tiles(status).map((each) => figure("div.card", ...each)),
  );
  refill(byId("confusion"), status.confusion, () => confusion(status.confusion));
  refill(byId("fields"), status.fields, () => fields(status.fields));
  refill(byId("marks"), marks, () => markList());
  charts(status.quality, series);
}

function summary({ workers, model, time }) {
  const learned =
    model &&
    `${count(model.version, "example")} learned, in ${number(model.classes)} ${model.classes === 1 ? "class" : "classes"}`;
  return [count(workers, "worker"), learned, `as of ${clock(time)}`].filter(Boolean).join(" · ");
}

const problem = ({ level, message, next_step }) =>
  element(`li.${level}`, element("b", message), " ", withCode(next_step));

const baselineOf = (quality) =>
  "positive" in quality ? "by chance" : `for always “${quality.commonest_class}”`;

function tiles(status) {
  const { quality, recent } = status;
  const lacking = quality.scored ? "needs labels of both kinds" : "no answer has been checked yet";
  const rejected = Object.values(recent.rejected).reduce((sum, each) => sum + each, 0);
  const lately = `in ${span(recent.seconds)}`;
  const against =
    quality.value == null ? lacking : `against ${percent(quality.baseline)} ${baselineOf(quality)}`;
  return [
    [measureOf(quality), percent(quality.value), against],
    [
      "Records a second",
      number(status.records_per_second),
      `${number(rejected)} rejected ${lately}`,
    ],
    [
      "Labels a second",
      number(status.labels_per_second),
      `${number(recent.unmatched)} matched nothing ${lately}`,
    ],
    ["Lag", number(status.lag), "records not yet answered"],
    ["Waiting", number(status.waiting), "records await their labels"],
    ["Selection ratio", percent(status.selection_ratio), "of labels were worth learning"],
  ];
}

function basis({ scored, unscored, seconds }) {
  return [
    "Answers as served, checked when their labels came.",
    scored && `The figure above rests on ${count(scored, "label")} of the last ${span(seconds)}.`,
    unscored && `${number(unscored)} came before the model could answer, and are not scored.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function charts(quality, { start, stop, quality: scored, selection, traffic }) {
  const period = { start, stop };
  const inMilliseconds = (values) => values.map((each) => each && 1000 * each);
  const title = measureOf(quality);
  const isRare = "positive" in quality;
  const noRecords = [
    "No records in this time",
    "They show here a few seconds after they are served.",
  ];
  byId("quality-title").textContent = isRare ? `${title} for “${quality.positive}”` : title;
  byId("quality-basis").textContent = basis(quality);
  fill(
    byId("quality-legend"),
    element(
      "span",
      isRare && quality.value != null
        ? `model (precision ${percent(quality.precision, 0)}, recall ${percent(quality.recall, 0)})`
        : "model",
    ),
    element("span.plain", isRare ? "baseline: the positive rate" : "baseline: the commonest class"),
  );
  draw(byId("quality"), {
    title,
    period,
    marks,
    chosen,
    onChoose: chooseAt,
    isShare: true,
    top: 1,
    times: scored.time,
    lines: [
      { name: "model", values: scored.value, isFilled: true },
      { name: "baseline", values: scored.baseline, tone: "muted" },
    ],
    lacking: [
      "Too few labels to judge by",
      "The line begins once a few dozen answers have met their labels.",
    ],
  });
  draw(byId("selection"), {
    title: "Selection ratio",
    period,
    marks,
    chosen,
    onChoose: chooseAt,
    isShare: true,
    times: selection.time,
    lines: [{ name: "selected", values: selection.ratio, isFilled: true }],
    lacking: ["Too little was learned in this time"],
  });
  draw(byId("throughput"), {
    title: "Throughput",
    period,
    times: traffic.time,
    lacking: noRecords,
    lines: [
      {
        name: "records",
        values: [...traffic.records, ...traffic.labels].some(Boolean) ? traffic.records : [],
        isFilled: true,
      },
      { name: "labels", values: traffic.labels, tone: "second" },
    ],
  });
  draw(byId("latency"), {
    title: "Chunk latency",
    period,
    suffix: " ms",
    times: traffic.time,
    lacking: noRecords,
    lines: [
      { name: "p50", values: inMilliseconds(traffic.p50) },
      { name: "p99", values: inMilliseconds(traffic.p99), tone: "second" },
    ],
  });
}

function chooseAt(time, slack) {
  const seconds = (text) => (text ? dateOf(text) / 1000 : Infinity);
  const found = marks.stretches.find(
    (e) => seconds(e.since) - slack <= time && time <= seconds(e.until) + slack,
  );
  const entry = found && byId("marks").querySelector(`[data-since="${found.since}"]`);
  if (!entry) return;
  entry.open = true;
  entry.querySelector("summary").focus();
}

function markList() {
  const entries = [
    ...marks.stretches.map((each) => [each.since, stretch(each)]),
    ...marks.commands.map((each) => [each.time ?? "", command(each)]),
  ].sort(([one], [other]) => other.localeCompare(one));
  if (entries.length)
    return element(
      "ul",
      entries.map(([, entry]) => entry),
    );
  if (!marks.is_read)
    return marks.failure
      ? empty("The examples cannot be read", marks.failure)
      : empty("Reading the examples…");
  return empty(
    "Nothing to report",
    "Labels that abruptly contradict the model are marked here and on the chart, as is each `forget` or import.",
  );
}

function stretch({ since, until, settled, forgotten, command }) {
  function ontoggle({ target }) {
    if (target.open || chosen === since) chosen = target.open ? since : null;
    update();
  }
  const course = !until
    ? "They still do."
    : settled
      ? "Then they were as before."
      : "Either they were mended then, or the model has learned them.";
  const times = until ? `${clock(since)} to ${clock(until)}` : `since ${clock(since)}`;
  return element(
    forgotten ? "li.plain" : "li.warning",
    element(
      "details",
      { name: "stretch", "data-since": since, open: since === chosen ? "" : null, ontoggle },
      element(
        "summary",
        "Labels contradicted the model ",
        element("span.pill", forgotten ? "forgotten" : "suspicious"),
        element("p.muted", times),
      ),
      element(
        "p.muted",
        forgotten
          ? "The model has been rebuilt without them."
          : `${course} If they were wrong, this shows what forgetting them would do:`,
      ),
      !forgotten && element("pre", command),
      !forgotten &&
        element(
          "p.muted",
          withCode("Add your `--brokers`. Without `--dry-run` it is carried out."),
        ),
    ),
  );
}

const command = ({ time, words, in_force }) =>
  element(
    "li",
    `${capitalised(words)} `,
    in_force && element("span.pill", "in force"),
    element("p.muted", time ? clock(time) : "before the examples that are kept"),
  );

function confusion({ classes, rows, mistakes }) {
  if (!classes.length) return empty("No answer has been checked yet");
  const hasRest = rows.some((row) => row.at(-1) >= 0.005);
  const columns = hasRest ? [...classes, "any other"] : classes;
  const heading = (scope) => (name) => element("th", { scope, title: name }, name);
  const cell = (row) => (_, column) => {
    const share = rows[row][column];
    const style = `--share: ${row === column ? share : Math.sqrt(share)}`;
    return element(
      row === column ? "td" : "td.warning",
      { style },
      share < 0.005 ? "" : percent(share, 0),
    );
  };
  const [worst] = mistakes;
  return [
    element(
      "table",
      element(
        "thead",
        element("tr", element("th", { "aria-label": "True class" }), columns.map(heading("col"))),
      ),
      element(
        "tbody",
        classes.map((name, row) => element("tr", heading("row")(name), columns.map(cell(row)))),
      ),
    ),
    worst &&
      element(
        "p.muted",
        `The commonest mistake: ${percent(worst.share)} of “${worst.label}” is taken for “${worst.prediction}”.`,
      ),
  ];
}

function fieldName(name) {
  const [kind, ...rest] = name.split("::");
  return rest.length
    ? [element("span.muted", `past of ${kind} `), rest.join(" ").replace(/[_:]/g, " ")]
    : name;
}

function fields(all) {
  if (!all.length)
    return empty(
      "Not known yet",
      "Fields are judged once the model has learned, and a few hundred records have come.",
    );
  const most = Math.max(...all.map((each) => each.relevance ?? 0)) || 1;
  const row = ({ name, relevance, trouble }) =>
    element(
      trouble ? "li.warning" : "li",
      element(
        "span",
        { title: name },
        fieldName(name),
        " ",
        trouble && element("span.pill", TROUBLES[trouble]),
      ),
      bar((relevance ?? 0) / most),
      element("span", percent(relevance, 0)),
    );
  return element("ul.bars", all.filter((each, at) => at < FIELDS_SHOWN || each.trouble).map(row));
}
