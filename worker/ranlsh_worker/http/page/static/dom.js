// Making elements, and numbers into words. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** `element("p.muted", {title}, "text", child)`. Children that are null or false are left out. */
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
      else if (value != null) made.setAttribute(name, value);
    }
  }
  return fill(made, children);
}

export function fill(parent, ...children) {
  parent.replaceChildren(
    ...children.flat(Infinity).filter((each) => each != null && each !== false),
  );
  return parent;
}

const shown = new WeakMap();

/** Leaves the element alone while its facts are the same, so that focus and selection stay. */
export function refill(parent, facts, make) {
  const text = JSON.stringify(facts);
  if (shown.get(parent) !== text) fill(parent, make());
  shown.set(parent, text);
}

export const withCode = (text) =>
  text.split("`").map((part, at) => (at % 2 ? element("code", part) : part));

export const empty = (title, detail) =>
  element("div.empty", element("b", title), detail && element("p.muted", withCode(detail)));

export const bar = (share) =>
  element("span.bar", element("i", { style: `width: ${100 * share}%` }));

export const figure = (kind, title, value, detail) =>
  element(kind, element("dt", title), element("dd.figure", value), element("dd.muted", detail));

export function percent(share, digits = 1) {
  if (share == null) return "–";
  return `${(100 * share).toFixed(digits && share > 0 && share < 0.01 ? 2 : digits)}%`;
}

export function number(value) {
  if (value == null) return "–";
  const notation = value >= 1e6 ? "compact" : "standard";
  const maximumFractionDigits = value < 10 || value >= 1e6 ? 1 : 0;
  return value.toLocaleString("en", { notation, maximumFractionDigits });
}

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function span(seconds) {
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ];
  const [unit, length] = units.find(([, length]) => seconds >= length);
  return seconds === length ? unit : count(seconds / length, unit);
}

/** Of seconds, or of a text in ISO 8601. */
export const dateOf = (time) => new Date(typeof time === "number" ? 1000 * time : time);

export function clock(time) {
  const date = dateOf(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? {} : { month: "short", day: "numeric" };
  const hour = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  return date.toLocaleString(undefined, { ...day, ...hour });
}

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const measureOf = (quality) => capitalised(quality.measure.replace("_", " "));
