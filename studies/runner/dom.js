// Building the page. Strings become text nodes, so nobody's text is ever read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const paragraphs = (text) => text.split(/\n\s*\n/).map((part) => element("p", {}, part));
export const actions = (...children) => element("div", { className: "actions" }, ...children);
export const notify = (text) => (byId("notice").textContent = text);

let handleKey = null;
let clickedOn = null;
let isFrozen = false;

/** Replace the screen. `onKey` gets the keys pressed while it is up. */
export function show(screen, onKey = null) {
  if (isFrozen) return;
  byId("screen").replaceChildren(screen);
  handleKey = onKey;
  (screen.querySelector("[type=text]") ?? byId("screen")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Draw a screen that the course of the study cannot replace. */
export function freezeScreen(draw) {
  isFrozen = false;
  draw();
  isFrozen = true;
}

addEventListener("keydown", (event) => {
  if (event.repeat && ["Enter", " "].includes(event.key) && !event.target.matches("[type=text]")) {
    event.preventDefault(); // a held key must not press the next screen's button
  }
  const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
  if (isPlain && !event.isComposing && !byId("confirm").open) handleKey?.(event);
});

// The second half of a double click must not land on the next screen.
addEventListener(
  "click",
  (event) => {
    const screen = byId("screen").firstElementChild;
    if (event.detail > 1 && screen !== clickedOn) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      clickedOn = screen;
    }
  },
  { capture: true },
);
