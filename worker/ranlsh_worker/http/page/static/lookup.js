// Look up: one record, its answer and the reasons, its label, and what a change would do.

import { bar, byId, clock, count, element, empty, fill, percent, withCode } from "./dom.js";
import { classSearch, isLong, pasts } from "./record.js";
import { get, known, post } from "./server.js";

const SOURCES = {
  inline: "It came with the record.",
  late: "It came after the record.",
  default: "It is the default: no label came within the wait.",
  correction: "It corrects an earlier label.",
};
const TYPING_MS = 250;
let visit = 0; // so that a slow answer for an earlier id is dropped

const card = (kind, title, ...content) =>
  element(`article.card${kind}`, element("h2", title), content);
const say = (...words) => fill(byId("found"), element("div.card.whole", empty(...words)));

byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  const id = byId("wanted").value.trim(),
    hash = `#lookup/${encodeURIComponent(id)}`;
  if (location.hash === hash) enter(id);
  else location.hash = hash;
});

export function update() {}

export async function enter(id) {
  const mine = ++visit;
  byId("wanted").value = id;
  say(id ? "Looking it up…" : "Reading the latest answers…");
  try {
    const found = await (id ? get("record", { id }, 300) : get("latest"));
    if (mine === visit) fill(byId("found"), id ? record(found) : latest(found));
  } catch (refusal) {
    if (mine === visit)
      say(
        refusal.status === 404 ? "No record with that id was found" : "That could not be looked up",
        refusal.message,
      );
  }
}

function latest(answers) {
  const row = ({ id, prediction, confidence, time }) =>
    element(
      "li",
      element(
        "a",
        { href: `#lookup/${encodeURIComponent(id)}` },
        element("span", id),
        element("span", prediction ?? "no answer"),
        element("span.muted", prediction == null ? "" : percent(confidence, 0)),
        element("span.muted", clock(time)),
      ),
    );
  if (answers.length)
    return card(".whole", "The latest answers", element("ul.latest", answers.map(row)));
  return element(
    "div.card.whole",
    empty(
      "No record with an id has been answered lately",
      "Records are found by their ids: see `--id-field`.",
    ),
  );
}

function record(found) {
  const { id, time, place, answer } = found;
  const origin = `Served at ${clock(time)}, from ${place.topic}, partition ${place.partition}, offset ${place.offset}.`;
  const body = element("div", editor(found), pasts(found.past));
  const why = element(
    "div",
    empty("Working it out…", "The model is rebuilt as it was when it answered."),
  );
  explain(found, why, body);
  return [
    element("div.half.stack", card("", `Record ${id}`, element("p.muted", origin), body)),
    element(
      "div.half.stack",
      card(
        "",
        "Its answer",
        verdict(answer),
        element(
          "p.muted",
          `By the model as it was after ${count(answer.model_version, "example")}.`,
        ),
        probabilities(answer),
      ),
      card("", "Why", why),
      labelCard(found),
    ),
  ];
}

/** Where the model of that time is gone, today's stands in. */
async function explain({ place, answer, features }, why, body) {
  const again = await get("reasons", place, 300).catch((refusal) => ({
    reasons: [],
    notes: [refusal.message],
  }));
  let basis = again.reasons.length ? { ...answer, reasons: again.reasons } : answer;
  if (!basis.reasons.length && again.notes.length && features != null) {
    [basis] = await post("what_if", { features, changes: {} }).catch(() => [answer]);
    if (basis !== answer)
      again.notes.push(`So these are the reasons of today's model, which says ${inWords(basis)}.`);
  }
  fill(
    why,
    reasons(basis),
    again.notes.length > 0 && element("p.muted", withCode(again.notes.join(" "))),
  );
  if (features != null) return;
  fill(
    body,
    again.features == null
      ? empty("Its fields are no longer kept")
      : [editor(again), pasts(again.past)],
  );
}

const positive = () => known.facts?.status.quality.positive;

function inWords({ prediction, confidence, score }) {
  if (prediction == null) return "no answer yet";
  return `${prediction} · ${percent(confidence, 0)}${score == null ? "" : ` · score ${score.toPrecision(2)}`}`;
}

const verdict = (answer) =>
  element(
    "p.figure",
    inWords(answer),
    " ",
    answer.status !== "ready" && element("span.pill.warning", answer.status.replace("_", " ")),
  );

const probabilities = ({ likeliest }) =>
  element(
    "ul.bars",
    likeliest.map(({ name, probability }) =>
      element(
        "li",
        element("span", name),
        bar(probability),
        element("span", percent(probability, 0)),
      ),
    ),
  );

function reasons({ reasons: all, prediction, score }) {
  const reasons = all.filter((each, at) => !at || Math.abs(each.effect) >= 0.005);
  if (!reasons.length)
    return element(
      "p.muted",
      prediction == null
        ? "The model had learned too little to answer."
        : "No reasons can be given.",
    );
  const effects = reasons.map((each) => each.effect);
  const low = Math.min(0, ...effects),
    width = Math.max(0, ...effects) - low || 1;
  const at = (effect) => `${(100 * (effect - low)) / width}%`;
  const row = ({ field, value, text, effect }) => {
    const words = text ?? [element("span.muted", `${field} `), value || "missing"];
    const style = `left: ${at(Math.min(effect, 0))}; width: ${at(low + Math.abs(effect))}`;
    return element(
      "li",
      element("span.words", { title: text ?? value }, words),
      element(
        "span.axis",
        { style: `--zero: ${at(0)}` },
        element(effect < 0 ? "i.against" : "i", { style }),
      ),
      element("span", `${effect < 0 ? "−" : "+"}${Math.abs(effect).toFixed(2)}`),
    );
  };
  const subject =
    score == null ? `“${prediction}”` : positive() ? `“${positive()}”` : "the positive class";
  return [
    element("p.muted", `How much each speaks for ${subject}, or against it.`),
    element("ul.bars.reasons", reasons.map(row)),
  ];
}

function editor({ fields, features }) {
  if (features == null) return empty("Reading its fields…");
  const outcome = element("div.outcome", { role: "status" });
  const changes = new Map();
  let timer,
    asked = 0;

  async function tryOut() {
    const mine = ++asked;
    if (!changes.size) return fill(outcome);
    const shown = await post("what_if", { features, changes: Object.fromEntries(changes) }).then(
      ([before, after]) => [
        element(
          "div.title",
          element("h3", "With your changes"),
          element("button", { type: "reset" }, "Reset"),
        ),
        verdict(after),
        element("p.muted", `Without them, today's model says ${inWords(before)}.`),
        reasons(after),
      ],
      (refusal) => element("p", `That cannot be tried: ${refusal.message}`),
    );
    if (mine === asked) fill(outcome, shown);
  }

  function input(field) {
    function oninput({ target }) {
      const isChanged = target.classList.toggle("changed", target.value !== target.defaultValue);
      if (isChanged) changes.set(field.name, target.value);
      else changes.delete(field.name);
      clearTimeout(timer);
      timer = setTimeout(tryOut, TYPING_MS);
    }
    const box = element(isLong(field) || field.value.includes("\n") ? "textarea" : "input", {
      oninput,
      dir: "auto",
      spellcheck: false,
    });
    box.defaultValue = field.value;
    return element("label", element("span.muted", field.name), box);
  }

  function onreset({ target }) {
    changes.clear();
    for (const each of target.querySelectorAll(".changed")) each.classList.remove("changed");
    tryOut();
  }

  return element(
    "form",
    { onreset, onsubmit: (event) => event.preventDefault() },
    element("div.editor", fields.map(input)),
    element("p.muted.bars", "Change a value to see what the answer would be. Nothing is recorded."),
    outcome,
  );
}

function labelCard({ id, label, answer, learns_after_the_wait }) {
  const standing = element("div", { role: "status" });

  function show(name, detail) {
    const agrees = name === answer.prediction;
    const pill =
      name != null &&
      answer.prediction != null &&
      element(
        agrees ? "span.pill.ok" : "span.pill.warning",
        agrees ? "as answered" : "not as answered",
      );
    fill(standing, element("p.figure", name ?? "None yet", " ", pill), element("p.muted", detail));
  }

  async function correct(name) {
    try {
      await post("label", { id, label: name });
      show(name, "Sent. The model learns it if the record is still remembered.");
    } catch (refusal) {
      standing.append(element("p.muted", `“${name}” was not saved: ${refusal.message}`));
    }
  }

  const unlearned = learns_after_the_wait ? "It is learned when the wait ends." : "";
  const fate = label?.forgotten
    ? "It has been forgotten."
    : label?.learned
      ? "The model has learned it."
      : unlearned;
  show(
    label?.label,
    label ? `${SOURCES[label.source] ?? ""} ${fate}` : "No label has come for this record.",
  );
  const search = classSearch("lookup", label ? "Correct the label" : "Give it a label", correct);
  return card("", "Its label", standing, known.facts?.takes_labels !== false && search);
}
