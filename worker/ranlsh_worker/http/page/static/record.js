// What Label and Look up both show: an entity's past, and the search over all classes.

import { element, fill } from "./dom.js";
import { known } from "./server.js";

const MATCHES_SHOWN = 6;
const SENTENCES_SHOWN = 4;

export const isLong = ({ value, is_text }) =>
  value.length > 40 || (is_text && /\s\S+\s/.test(value));

export const pasts = (kinds) => kinds.map(past);

/** What the model relies on most comes first, and the rest is folded away. */
function past({ kind, sentences }) {
  const relevance = new Map(known.facts?.status.fields.map((each) => [each.name, each.relevance]));
  const weight = ({ name }) => relevance.get(name) ?? 0;
  const items = sentences
    .toSorted((one, other) => weight(other) - weight(one))
    .map(({ text }) => element("li", text));
  const rest = items.splice(SENTENCES_SHOWN);
  return element(
    "section.past",
    element("h3", `The past of this ${kind.replace("@key", "key").replace("+", " and ")}`),
    element("ul", items.length ? items : element("li", "nothing was known of it")),
    rest.length > 0 &&
      element("details", element("summary.muted", `${rest.length} more`), element("ul", rest)),
  );
}

/** Arrows and Enter choose among the classes that match, or else a new one. */
export function classSearch(name, placeholder, onChoose) {
  const list = element("div.classes", {
    role: "listbox",
    id: `${name}-matches`,
    "aria-label": "Classes",
  });
  const input = element("input", {
    role: "combobox",
    "aria-controls": list.id,
    "aria-label": placeholder,
    "aria-expanded": false,
    placeholder,
    maxlength: 200,
    autocomplete: "off",
    spellcheck: false,
    oninput: () => show(0),
    onkeydown,
  });
  let options = [],
    at = 0;

  function show(position) {
    const text = input.value.trim(),
      wanted = text.toLowerCase();
    const place = (each) =>
      each.toLowerCase() === wanted ? -1 : each.toLowerCase().indexOf(wanted);
    const matches = (known.facts?.classes ?? [])
      .filter((each) => each.toLowerCase().includes(wanted))
      .sort((one, other) => place(one) - place(other) || one.localeCompare(other));
    const isNew = !matches.length || place(matches[0]) >= 0;
    options = text ? [...matches.slice(0, MATCHES_SHOWN), ...(isNew ? [text] : [])] : [];
    at = (position + options.length) % options.length || 0;
    fill(
      list,
      options.map((each, row) =>
        element(
          "button",
          {
            role: "option",
            type: "button",
            tabindex: -1,
            id: `${name}-match-${row}`,
            "aria-selected": row === at,
            onclick: () => choose(each),
          },
          element("span", each),
          isNew && row === options.length - 1 && element("span.muted", "new class"),
        ),
      ),
    );
    input.ariaExpanded = options.length > 0;
    input.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
  }

  function choose(label) {
    input.value = "";
    show(0);
    input.blur();
    if (label) onChoose(label);
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") show(at + 1);
    else if (event.key === "ArrowUp") show(at - 1);
    else if (event.key === "Enter") choose(options[at]);
    else if (event.key === "Escape") choose(null);
    else return;
    event.preventDefault();
  }

  return element("div.search", input, list);
}
