// A message being written belongs to the question or step that it was begun for. It outlasts a reload, and is never
// moved into another box. If its question goes, it is set aside with a word on why.

const STORAGE_KEY = "drafts";
const page = document.getElementById("page");
const tray = document.getElementById("unsent");
const drafts = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY))); // By offer: its run, text and `gone` words.
const sending = new Set();

function store() {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...drafts].filter(([, draft]) => draft.text)));
}

function remember(box) {
  const { draft, run, gone } = box.dataset;
  drafts.set(draft, { run, gone, text: box.value });
}

function isUnsent([key, draft], run, offers) {
  return draft.run === run && !offers.includes(key) && !sending.has(key);
}

function setAside(key, draft) {
  const card = document.getElementById("unsent-card").content.firstElementChild.cloneNode(true);
  const box = card.querySelector("textarea");
  Object.assign(box.dataset, { draft: key, run: draft.run, gone: draft.gone });
  box.value = draft.text;
  card.querySelector("strong").textContent = draft.gone;
  tray.append(card);
  return box;
}

// Call this after each change to the page, with the element that had the focus before it.
export function settleDrafts(focused) {
  for (const box of page.querySelectorAll("[data-draft]")) {
    const text = drafts.get(box.dataset.draft)?.text;
    if (text && text !== box.value) box.value = text;
  }
  const { run, offers = "" } = document.getElementById("main").dataset;
  const interrupted = focused?.dataset.draft && !focused.isConnected ? focused : null;
  if (interrupted) remember(interrupted);
  const unsent = new Map([...drafts].filter((entry) => run && isUnsent(entry, run, offers.split(" "))));
  for (const box of tray.querySelectorAll("textarea")) {
    if (!unsent.delete(box.dataset.draft)) box.closest("section").remove();
  }
  for (const [key, draft] of unsent) {
    if (key === interrupted?.dataset.draft) {
      // The next keys are for this message, so the typing goes on in its new place.
      const box = setAside(key, draft);
      box.focus();
      box.setSelectionRange(interrupted.selectionStart, interrupted.selectionEnd);
    } else if (draft.text) {
      setAside(key, draft);
    }
  }
}

// `send` gives true if the message was taken. Until then, its question may go without that being news.
export async function sendDraft(box, send) {
  const key = box.dataset.draft;
  const sent = box.value;
  sending.add(key);
  if (await send()) {
    box.value = box.value.startsWith(sent) ? box.value.slice(sent.length) : box.value;
    remember(box);
    store();
    if (!box.value) box.blur(); // Or the question's going would be taken for an interruption.
  }
  sending.delete(key);
  settleDrafts();
}

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.draft) return;
  remember(target);
  store();
});

tray.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  drafts.delete(target.closest("section").querySelector("textarea").dataset.draft);
  store();
  settleDrafts();
});

settleDrafts();
