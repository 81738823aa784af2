// Keeps the page current. The server renders everything; this fetches it again and patches in what changed, so that
// focus, selection, scroll positions and half-written messages stay as they are.

const POLL_MS = 150;
const HIDDEN_POLL_MS = 3000;
const TOAST_MS = 4000;
const page = document.getElementById("page");
const toast = document.getElementById("toast");
const drafts = new Map(); // By run and step: a box can go and come back as its step moves on.
let shown = location.href;
let asked = 0;
let answered = 0;
let toastTimer;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const children = [...fresh.childNodes];
  const wanted = new Set(children.map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of children) {
    const match = child.id ? named.get(child.id) : next?.nodeName === child.nodeName && !next.id ? next : undefined;
    // Moving an element would take the focus from it, so what stands before it goes instead.
    while (match?.parentNode === old && next !== match) [next] = [next.nextSibling, next.remove()];
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
    if (match) patch(match, child);
  }
  while (next) [next] = [next.nextSibling, next.remove()];
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const tail = page.querySelector("[data-tail]");
  const reading = tail && tail.scrollHeight - tail.scrollTop - tail.clientHeight > 40;
  document.title = fresh.title;
  patch(page, fresh.getElementById("page"));
  for (const box of page.querySelectorAll("textarea")) box.value ||= drafts.get(box.dataset.draft) ?? "";
  if (!(reading && tail.isConnected)) scrollToTail();
}

function scrollToTail() {
  const tail = page.querySelector("[data-tail]");
  tail?.scrollTo(0, tail.scrollHeight);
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
  if (lost || response.status === 304) return;
  shown = address;
  if (response.headers.get("Content-Type").startsWith("text/html")) show(html);
}

function say(message, refused) {
  toast.textContent = message;
  toast.className = refused ? "refused sentence" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), TOAST_MS * (refused ? 3 : 1));
}

async function send(form) {
  const button = form.querySelector("button");
  const box = form.querySelector("textarea");
  if (button.disabled) return;
  const body = JSON.stringify(Object.fromEntries(new FormData(form)));
  button.disabled = true;
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  button.disabled = false;
  say(response ? await response.text() : "the server did not answer", !response?.ok);
  form.closest("[popover]")?.hidePopover();
  if (response?.ok && box) {
    drafts.delete(box.dataset.draft);
    for (const each of page.querySelectorAll("textarea")) if (each.dataset.draft === box.dataset.draft) each.value = "";
  }
  await refresh();
}

page.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]:not([target])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const [elsewhere, inDiagram] = [link.closest(".runs, .timeline, .pager, .bar"), link.closest(".canvas")];
  history.pushState(null, "", link.href);
  await refresh();
  if (elsewhere) scrollTo(0, 0);
  if (inDiagram) page.querySelector(".panel header").scrollIntoView({ block: "nearest" });
  if (elsewhere || !link.isConnected) document.getElementById("main").focus({ preventScroll: true });
});

page.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") send(event.target);
});

page.addEventListener("input", ({ target }) => {
  if (target.dataset.draft) {
    drafts.set(target.dataset.draft, target.value);
    // While a message is being written, the panel stays on its step and does not follow the run.
    const panel = target.closest("[data-address]");
    if (panel) history.replaceState(null, "", panel.dataset.address);
  } else if (target.type === "search") {
    history.replaceState(null, "", `${target.form.action}?${new URLSearchParams(new FormData(target.form))}`);
    refresh();
  }
});

page.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", refresh);
scrollToTail();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? HIDDEN_POLL_MS : POLL_MS));
  await refresh();
}
