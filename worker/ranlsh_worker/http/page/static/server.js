// Asking the server, and what the views share of its answers.

/** The latest answer of `page/overview`, or null. */
export const known = { facts: null };

export const isWarming = ({ state, model }) => state === "ok" && model.classes < 2;

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

async function call(path, options, seconds) {
  const url = new URL(`page/${path}`, location.origin + location.pathname);
  let response, content;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(1000 * seconds) });
    content = await response.json();
  } catch {
    throw new Refusal("The server does not answer");
  }
  if (!response.ok) throw new Refusal(content.error, response.status);
  return content;
}

export const get = (path, query = {}, seconds = 20) =>
  call(`${path}?${new URLSearchParams(query)}`, { cache: "no-store" }, seconds);

export function post(path, body, options = {}) {
  const headers = { "Content-Type": "application/json" };
  return call(path, { method: "POST", headers, body: JSON.stringify(body), ...options }, 30);
}

/** Runs `work` again and again while the page is in sight. Calling the result runs it at once. */
export function repeatedly(seconds, work) {
  let timer, isRunning, isWanted;
  async function run() {
    clearTimeout(timer);
    if (isRunning) return void (isWanted = true);
    isRunning = true;
    try {
      if (!document.hidden) await work();
    } finally {
      timer = setTimeout(run, isWanted ? 0 : 1000 * seconds);
      isRunning = isWanted = false;
    }
  }
  document.addEventListener("visibilitychange", run);
  return run;
}
