// Keeps the page current, and moves between pages. The server renders everything; this asks for it again.

import { guardingButtons } from "./controls.js";
import { settleDrafts } from "./drafts.js";
import { patch } from "./patch.js";
import { keepingInView } from "./scrolling.js";

const POLL_MS = 150;
const HIDDEN_POLL_MS = 3000;
const page = document.getElementById("page");
let shown = location.href;
let asked = 0;
let answered = 0;

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  document.title = fresh.title;
  guardingButtons(() => keepingInView(() => patch(page, fresh.getElementById("page"))));
  settleDrafts(focused);
}

async function refresh() {
  const mine = ++asked;
  const address = location.href;
  const headers = address === shown ? { "If-None-Match": page.dataset.version } : {};
  const response = await fetch(address, { headers }).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (mine < answered || address !== location.href) return;
  answered = mine;
  const lost = html == null || response.status === 403;
  document.getElementById("offline").hidden = !lost;
  if (lost || response.status === 304 || !response.headers.get("Content-Type").startsWith("text/html")) return;
  const moved = address !== shown;
  shown = address;
  show(html);
  if (moved) resetPickers();
}

// A list that has been picked from no longer follows its markup.
function resetPickers() {
  for (const option of page.querySelectorAll("select[data-picker] option[selected]")) option.selected = true;
}

// `from` is the link or list that led there.
async function go(address, from) {
  const samePage = new URL(address, location.href).pathname === location.pathname;
  history.replaceState({ top: scrollY, focus: from?.id }, "");
  history.pushState(null, "", address);
  await refresh();
  if (from?.closest(".canvas")) page.querySelector(".panel header")?.scrollIntoView({ block: "nearest" });
  else if (!from?.closest(".tabs") && (!samePage || from?.closest(".pager"))) scrollTo(0, 0);
  if (document.activeElement === document.body) document.getElementById("main").focus({ preventScroll: true });
}

page.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([target], [download], [href^='#'])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.getAttribute("href"), link);
});

page.addEventListener("input", ({ target }) => {
  if ("picker" in target.dataset) {
    go(target.value, target);
  } else if (target.form?.method === "get") {
    history.replaceState(null, "", `${target.form.action}?${new URLSearchParams(new FormData(target.form))}`);
    refresh();
  }
});

// While a message is being written, the panel stays on its step and does not follow the run.
page.addEventListener("focusin", ({ target }) => {
  const panel = target.dataset.draft && target.closest("[data-address]");
  if (panel) history.replaceState(null, "", panel.dataset.address);
});

page.addEventListener("sent", ({ detail: address }) => {
  page.dataset.version = ""; // A refusal may be over something that the version does not cover, such as a file.
  if (address) go(address);
  else refresh();
});

addEventListener("popstate", async ({ state }) => {
  await refresh();
  for (const form of page.querySelectorAll("form[method=get]")) form.reset();
  if (!state) return;
  scrollTo(0, state.top);
  document.getElementById(state.focus)?.focus({ preventScroll: true });
});

document.addEventListener("visibilitychange", refresh);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? HIDDEN_POLL_MS : POLL_MS));
  await refresh();
}
