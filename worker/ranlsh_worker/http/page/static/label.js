// Label: one requested record at a time. The server knows whose it is, so a reload loses nothing.

import {
  byId,
  clock,
  count,
  element,
  empty,
  figure,
  fill,
  measureOf,
  number,
  percent,
  refill,
} from "./dom.js";
import { classSearch, isLong, pasts } from "./record.js";
import { get, known, post, repeatedly } from "./server.js";

const KEYS = 9;
const RENEWAL_MS = 10_000;
const STATES = {
  reading: ["Reading the requests…"],
  empty: [
    "Nothing to label right now",
    "The next record that the model asks about will show here by itself.",
  ],
  off: [
    "This application asks for no labels",
    "Start the workers with `--ask 0.05`, and the 5% of the records that the model would learn most from show here.",
  ],
  no_wait: [
    "No record waits for a label",
    "The workers run with `--label-wait 0s`, so a label given here would find no record.",
  ],
};

const random = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
const person = sessionStorage.getItem("person") ?? random();
sessionStorage.setItem("person", person);

let view = { state: "reading" };
let choices = []; // the classes on the digit keys
let gain = null;
let queue = Promise.resolve(),
  isActing = false,
  heardAt = 0;

const isShown = () => !byId("label").hidden;

function tell(text, tone = "plain") {
  byId("notice").className = tone;
  byId("notice").textContent = text;
}

/** One at a time, so that an answer to an earlier call never replaces a later one. */
function send(wish, done) {
  return (queue = queue.then(async () => {
    try {
      view = await post("desk", { person, ...wish });
      heardAt = Date.now();
      if (view.notice) tell(view.notice, "warning");
      else if (done) tell(done);
    } catch (refusal) {
      if (done) tell(`That was not saved: ${refusal.message}. Try again.`, "error");
      else if (!view.request) view = { state: "failed", failure: refusal.message };
    }
    update();
  }));
}

/** A key that is pressed before the next record shows is not meant for it. */
async function act(action, done, label) {
  if (isActing || !(action === "undo" ? view.can_undo : view.request)) return;
  isActing = true;
  await send({ action, key: view.request?.key ?? "", label }, done);
  isActing = false;
  refreshGain();
}

const answer = (label) => act("answer", `Labelled ${view.request?.id} as “${label}”.`, label);
const skip = () => act("skip", `Skipped ${view.request?.id}. Someone else may take it.`);
const undo = () => act("undo", "Here is that record again.");

const look = repeatedly(1.5, async () => {
  if (isShown() && (!view.request || Date.now() - heardAt > RENEWAL_MS)) await send({});
});

const refreshGain = repeatedly(3, async () => {
  if (!isShown() || !("open" in view)) return;
  gain = await get("gain", { person }).catch(() => gain);
  update();
});

export function enter() {
  heardAt = 0;
  update();
  look().then(refreshGain);
}

export function leave() {
  queue = queue
    .then(() => view.request && post("desk", { person, action: "leave" }))
    .catch(() => {});
}

export function update() {
  const { request, state, open, failure } = view;
  const lacking = STATES[state] ?? ["The requests cannot be read", failure];
  refill(byId("request"), request ?? lacking, () =>
    request ? record(request) : empty(...lacking),
  );
  byId("queue").textContent =
    open == null ? "" : `${count(open, "open request")}, the newest first.`;
  byId("choices").hidden = !request;
  byId("skip").disabled = !request;
  byId("undo").disabled = !view.can_undo;
  if (request)
    refill(byId("likeliest"), [request.key, Boolean(known.facts)], () => likeliest(request));
  byId("gains").hidden = !(gain && known.facts && open != null);
  if (!byId("gains").hidden)
    fill(
      byId("gain"),
      gains().map((each) => figure("div", ...each)),
    );
}

function record({ id, served_at, is_random, label, fields, past }) {
  const why = is_random ? "Picked at random, to measure the model" : "The model is unsure";
  const present = fields.filter((each) => each.value);
  return [
    element(
      "div.title",
      element("h2", element("a", { href: `#lookup/${encodeURIComponent(id)}` }, id)),
      label
        ? element("span.pill.warning", "already sent")
        : element("span.muted", `${why} · ${clock(served_at)}`),
    ),
    label &&
      element("p.muted", `Your label “${label}” has been sent. Choosing another corrects it.`),
    present
      .filter(isLong)
      .map(({ name, value }) =>
        element("div.text", element("span.muted", name), element("p", { dir: "auto" }, value)),
      ),
    element(
      "dl.values",
      present
        .filter((each) => !isLong(each))
        .map(({ name, value }) =>
          element("div", element("dt.muted", name), element("dd", { dir: "auto" }, value)),
        ),
    ),
    pasts(past),
  ];
}

/** The other classes follow only if all of them fit on the keys. */
function likeliest({ answer: { likeliest } }) {
  const others = (known.facts?.classes ?? []).filter(
    (name) => !likeliest.some((each) => each.name === name),
  );
  const rest =
    likeliest.length + others.length <= KEYS ? others.sort().map((name) => ({ name })) : [];
  choices = [...likeliest, ...rest].slice(0, KEYS);
  return choices.map(({ name, probability }, at) =>
    element(
      "button",
      {
        "aria-keyshortcuts": at + 1,
        style: `--share: ${100 * (probability ?? 0)}%`,
        onclick: () => answer(name),
      },
      element("kbd", { "aria-hidden": true }, `${at + 1}`),
      element("span", name),
      probability != null && element("span.muted", percent(probability, 0)),
    ),
  );
}

function gains() {
  const { quality, name } = known.facts.status;
  const slot = `began ${name}`;
  if (quality.value != null && !(gain.labelled && sessionStorage.getItem(slot)))
    sessionStorage.setItem(slot, quality.value);
  const course =
    gain.labelled && quality.value != null
      ? `${percent(Number(sessionStorage.getItem(slot)))} → `
      : "";
  const basis =
    quality.value == null
      ? "Not known until more answers have met their labels."
      : `${course ? "When you began, and now. " : ""}Every label counts, not only yours.`;
  return [
    [
      "Your labels",
      number(gain.labelled),
      `${number(gain.news)} of them put the model right. Everyone has given ${number(gain.everyone)} here in the last day.`,
    ],
    gain.checked > 0 && [
      "Mistakes mended",
      `${gain.learned} of ${gain.checked}`,
      "The latest that you put right, which the model now answers as you did.",
    ],
    [measureOf(quality), course + percent(quality.value), basis],
  ].filter(Boolean);
}

const search = classSearch("label", "Search classes, or add one  /", answer);
fill(byId("class-search"), search);
byId("skip").addEventListener("click", skip);
byId("undo").addEventListener("click", undo);

addEventListener("keydown", (event) => {
  if (!isShown() || event.target.matches("input") || event.repeat || event.altKey) return;
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey ? key === "z" : key === "u") undo();
  else if (event.ctrlKey || event.metaKey) return;
  else if (key === "s") skip();
  else if (key === "/") search.firstChild.focus();
  else if (choices[Number(key) - 1]) answer(choices[Number(key) - 1].name);
  else return;
  event.preventDefault();
});
