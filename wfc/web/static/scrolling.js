// Keeps in view what a reader is following: the end of a live log, and the diagram's current node.

const NEAR_END_PX = 40;
let centred;

function follow(tail) {
  tail?.scrollTo(0, tail.scrollHeight);
}

// Only when the node changes, so that the diagram can be scrolled by hand meanwhile.
function centre() {
  const node = document.querySelector(".canvas [aria-current=true]");
  if (!node || node === centred) return;
  centred = node;
  const canvas = node.closest(".canvas");
  const [inner, outer] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    canvas.scrollBy(0, inner.top - outer.top - (outer.height - inner.height) / 2);
  }
}

export function keepingInView(change) {
  const tail = document.querySelector("[data-tail]");
  const readingBack = tail && tail.scrollHeight - tail.scrollTop - tail.clientHeight > NEAR_END_PX;
  change();
  if (!(readingBack && tail.isConnected)) follow(document.querySelector("[data-tail]"));
  centre();
}

follow(document.querySelector("[data-tail]"));
centre();
