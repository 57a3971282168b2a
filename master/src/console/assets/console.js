// What makes the console comfortable: live pages, the theme, and a few keys. Every page works without it.

const THEMES = ["system", "light", "dark"];
const TYPING_PAUSE_MS = 300;
const RETRY_SECONDS = 2;
const PATIENCE_MS = 20_000;

/** The HTML that each live part last came with. The part itself changes as the user opens and ticks things.
 * @type {Map<string, string>} */
const received = new Map();

/**
 * @param {string} id
 * @param {boolean} isShown
 * @returns {void}
 */
function show(id, isShown) {
  document.getElementById(id)?.toggleAttribute("hidden", !isShown);
}

/** @returns {string} */
function applyTheme() {
  const theme = localStorage.getItem("natron-theme") ?? "system";
  document.documentElement.dataset.theme = theme;
  return theme;
}

/** @returns {void} */
function offerThemes() {
  const button = document.getElementById("theme");
  if (!button) return;
  button.hidden = false;
  button.textContent = `Theme: ${applyTheme()}`;
  button.addEventListener("click", () => {
    localStorage.setItem("natron-theme", THEMES[(THEMES.indexOf(applyTheme()) + 1) % THEMES.length]);
    button.textContent = `Theme: ${applyTheme()}`;
  });
}

/**
 * Tells a control from the others of its part, also after the part is replaced.
 * @param {Element} control
 * @returns {string}
 */
function identity(control) {
  const attributes = ["id", "name", "value", "href", "aria-label"].map((name) => control.getAttribute(name));
  return [control.tagName, ...attributes, control.closest("details")?.id].join("\n");
}

/**
 * Keeps what the user has opened, ticked and focused.
 * @param {Element} part
 * @param {Element} fresh
 * @returns {void}
 */
function replace(part, fresh) {
  const opened = [...part.querySelectorAll("details")].map((details) => details.open);
  const ticked = new Set([...part.querySelectorAll("input:checked")].map(identity));
  const active = document.activeElement;
  const focused = active && part.contains(active) ? identity(active) : null;

  part.replaceChildren(...fresh.childNodes);
  const details = [...part.querySelectorAll("details")];
  if (details.length === opened.length) {
    for (const [index, each] of details.entries()) each.open = opened[index];
  }
  for (const input of part.querySelectorAll("input")) input.checked = ticked.has(identity(input));
  const controls = [...part.querySelectorAll("a, button, input, summary, [tabindex]")];
  const again = controls.find((control) => identity(control) === focused);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/**
 * Takes over the parts of a newer copy of the page that have changed.
 * @param {string} html
 * @returns {void}
 */
function update(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const selection = getSelection();
  let isWhole = true;
  for (const fresh of page.querySelectorAll("[data-live], #command")) {
    const part = document.getElementById(fresh.id);
    if (!part || received.get(fresh.id) === fresh.innerHTML) continue;
    // Text must not vanish while somebody is copying it.
    if (selection && !selection.isCollapsed && part.contains(selection.anchorNode)) {
      isWhole = false;
      continue;
    }
    received.set(fresh.id, fresh.innerHTML);
    replace(part, fresh);
  }
  if (isWhole && !page.body.dataset.refresh) delete document.body.dataset.refresh;
}

/** @returns {Promise<void>} */
async function keepFresh() {
  let isLost = false;
  while (document.body.dataset.refresh) {
    const seconds = isLost ? RETRY_SECONDS : Number(document.body.dataset.refresh);
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (document.hidden) continue;
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
      isLost = response.status >= 500;
      show("logged-out", response.status === 401);
      if (response.ok) update(await response.text());
      // The page itself says why it is gone or forbidden.
      else if (!isLost && response.status !== 401) return location.reload();
    } catch {
      isLost = true;
    }
    show("disconnected", isLost);
  }
}

/**
 * Shows a form's matches and documentation while the user types.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function followTyping(form) {
  let timer = 0;
  let latest = new AbortController();
  const check = async () => {
    latest = new AbortController();
    const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    try {
      const response = await fetch(form.action, { method: "POST", body, signal: latest.signal });
      update(await response.text());
      // Arguments may hold a secret.
      const shared = [...body].filter(([name, value]) => name !== "args" && value);
      history.replaceState(null, "", `${form.action}?${new URLSearchParams(shared)}`);
      show("logged-out", response.status === 401);
      show("disconnected", response.status >= 500);
    } catch (error) {
      show("disconnected", error instanceof TypeError);
    }
  };
  const stop = () => {
    clearTimeout(timer);
    latest.abort();
  };
  form.addEventListener("submit", stop);
  form.addEventListener("input", () => {
    stop();
    timer = setTimeout(check, TYPING_PAUSE_MS);
  });
}

/** @returns {void} */
function offerCopy() {
  const button = document.querySelector("[data-copy]");
  // Browsers give no clipboard to a page that came over plain HTTP from another machine.
  if (!(button instanceof HTMLButtonElement) || !navigator.clipboard) return;
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById("command")?.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => button.replaceChildren("Copy"), 1500);
  });
}

/** Says that the next page is on its way, and keeps a double click from sending a form twice.
 * @returns {void} */
function showLoading() {
  let isSent = false;
  document.addEventListener("submit", (event) => {
    if (isSent) event.preventDefault();
    isSent = true;
    setTimeout(() => (isSent = false), 2000);
    show("loading", true);
  });
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a:not([download], .skip)") : null;
    if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) show("loading", true);
  });
  addEventListener("pageshow", () => {
    isSent = false;
    show("loading", false);
  });
}

/**
 * A slash goes to the page's first field.
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function takeKey(event) {
  const field = document.querySelector("main input:not([type])");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(field instanceof HTMLInputElement)) return;
  event.preventDefault();
  field.select();
  field.focus();
}

// Before the first paint, so that the page does not flash in the other theme.
applyTheme();

document.addEventListener("DOMContentLoaded", () => {
  for (const part of document.querySelectorAll("[data-live]")) received.set(part.id, part.innerHTML);
  const form = document.querySelector("form[data-follows]");
  if (form instanceof HTMLFormElement) followTyping(form);
  offerThemes();
  offerCopy();
  showLoading();
  document.addEventListener("keydown", takeKey);
  keepFresh();
});
