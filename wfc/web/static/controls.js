// Sends the controls, and sees to it that a press means the button that its person saw.

import { sendDraft } from "./drafts.js";

const SETTLE_MS = 700; // Longer than a double click.
const TOAST_MS = 4000;
const BUTTONS = "form.control button";
const page = document.getElementById("page");
const toast = document.getElementById("toast");
const holds = new WeakMap(); // How many reasons each button has to take no press.
let toastTimer;

async function holdUntil(button, done) {
  holds.set(button, (holds.get(button) ?? 0) + 1);
  button.setAttribute("aria-disabled", "true");
  await done;
  holds.set(button, holds.get(button) - 1);
  if (!holds.get(button)) button.removeAttribute("aria-disabled");
}

function position(button) {
  const { x, y } = button.getBoundingClientRect();
  return `${Math.round(x)} ${Math.round(y)}`;
}

// A button that `change` brings or moves may now be under a pointer that was aimed at another, so it waits a moment.
export function guardingButtons(change) {
  const before = new Map([...page.querySelectorAll(BUTTONS)].map((button) => [button, position(button)]));
  change();
  for (const button of page.querySelectorAll(BUTTONS)) {
    if (before.get(button) !== position(button)) holdUntil(button, new Promise((done) => setTimeout(done, SETTLE_MS)));
  }
}

function say(message, refused) {
  toast.textContent = message;
  toast.className = refused ? "refused sentence" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), TOAST_MS * (refused ? 3 : 1));
}

// Gives whether the server took it.
async function post(form, button) {
  const body = JSON.stringify(Object.fromEntries(new FormData(form, button)));
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  const message = response ? await response.text() : "the server did not answer";
  const refusal = form.querySelector("output");
  if (refusal) refusal.textContent = response?.ok ? "" : message;
  if (response?.ok || !refusal) say(message, !response?.ok);
  form.closest("[popover]")?.hidePopover();
  page.dispatchEvent(new CustomEvent("sent", { detail: response?.headers.get("Location") }));
  return response?.ok;
}

page.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

page.addEventListener("submit", (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (form.method !== "post" || holds.get(button)) return;
  const box = form.querySelector("[data-run]");
  holdUntil(button, box ? sendDraft(box, () => post(form, button)) : post(form, button));
});

page.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.target.form?.querySelector("[data-default]")?.click();
  }
});
