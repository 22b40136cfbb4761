// Which view is shown, the theme, and whether the application can be reached.

import { byId, clock } from "./dom.js";
import * as label from "./label.js";
import * as lookup from "./lookup.js";
import * as overview from "./overview.js";
import { get, isWarming, known, repeatedly } from "./server.js";

const VIEWS = { overview, label, lookup };
const HEALTH = { ok: "Healthy", warning: "Needs a look", error: "Not serving all" };
let current = null;

function navigate() {
  const [wanted, ...rest] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "overview";
  for (const each of Object.keys(VIEWS)) byId(each).hidden = each !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  if (current !== VIEWS[name]) current?.leave?.();
  current = VIEWS[name];
  current.enter(new URLSearchParams(`id=${rest.join("/")}`).get("id"));
}

function showHealth(tone, text) {
  byId("health").className = `pill ${tone}`;
  if (byId("health").textContent !== text) byId("health").textContent = text;
}

const refresh = repeatedly(2.5, async () => {
  let outage = "";
  try {
    known.facts = await get("overview", { seconds: overview.range() }, 10);
  } catch (refusal) {
    const age = known.facts ? ` The figures are of ${clock(known.facts.status.time)}.` : "";
    outage = `${refusal.message.replace(/\.$/, "")}.${age} Trying again…`;
  }
  byId("outage").hidden = !outage;
  if (byId("outage").textContent !== outage) byId("outage").textContent = outage;
  document.body.classList.toggle("disconnected", Boolean(outage));
  if (outage) return showHealth("error", "Disconnected");
  const { name, state } = known.facts.status;
  if (isWarming(known.facts.status)) showHealth("plain", "Warming up");
  else showHealth(state, HEALTH[state]);
  byId("name").textContent = name;
  document.title = `${name} · ranlsh`;
  current.update();
});

const darkness = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
  if (known.facts) current.update();
}

byId("theme").addEventListener("click", () => {
  const usual = darkness.matches ? "dark" : "light";
  if ((localStorage.getItem("theme") ?? usual) !== usual) localStorage.removeItem("theme");
  else localStorage.setItem("theme", darkness.matches ? "light" : "dark");
  applyTheme();
});
darkness.addEventListener("change", applyTheme);
addEventListener("hashchange", navigate);
overview.onRange(refresh);
applyTheme();
navigate();
refresh();
