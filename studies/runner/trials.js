// The three tasks. Each builds a screen and calls `respond` with the rater's response.

import { actions, element, show } from "./dom.js";

const TOP_RATING = 10;
const MAX_NAME_LENGTH = 100;
const SETTLE_MS = 250; // one-press answers wait this long, so a double tap answers one trial
const CANNOT_TELL = "Cannot tell";

let focusLosses = 0;
let hasFocus = true;
function noteFocus(isFocused) {
  if (hasFocus && !isFocused) focusLosses++;
  hasFocus = isFocused;
}
addEventListener("blur", () => noteFocus(false));
addEventListener("focus", () => noteFocus(true));
document.addEventListener("visibilitychange", () => noteFocus(!document.hidden));

/** Show a trial, and resolve with its answer as the server takes it. */
export function present(trial, images) {
  return new Promise((resolve) => {
    const lossesBefore = focusLosses;
    let shownAt = performance.now();
    const respond = (response) =>
      resolve({
        trial: trial.id,
        response,
        response_ms: Math.min(Math.round(performance.now() - shownAt), 2 ** 31 - 1),
        focus_losses: focusLosses - lossesBefore,
        viewport_width: innerWidth,
        viewport_height: innerHeight,
        picture_width: images[0].width,
        pixel_ratio: devicePixelRatio,
      });
    images.forEach((image, position) => (image.alt = position ? `Picture ${position}` : "Picture"));
    const { question, parts, keys, onKey } = TASKS[trial.task](images.slice(1), respond, trial);
    const screen = element(
      "section",
      { className: `trial ${trial.task} ${images.length > 3 ? "many" : ""}` },
      element("h1", {}, trial.practice && "Practice: ", question),
      images[0],
      parts,
      element("p", { className: "hint keys" }, keys),
    );
    show(screen, onKey);
    requestAnimationFrame(() => (shownAt = performance.now()));
  });
}

function onePress(onclick, className, ...content) {
  const button = element("button", { type: "button", disabled: true, onclick, className }, content);
  setTimeout(() => (button.disabled = false), SETTLE_MS);
  return button;
}

/** Buttons for the options and for "cannot tell". Digits press the first ten. */
function choices(contents, className, respond) {
  const digit = (index) => (index < 10 ? String((index + 1) % 10) : "");
  const buttons = contents.map((content, index) => {
    const key = element("kbd", { ariaHidden: "true" }, digit(index));
    return onePress(() => respond(index), className, key, content);
  });
  const unsure = onePress(() => respond(null), "", CANNOT_TELL);
  const onKey = ({ key }) =>
    (key === "?" ? unsure : buttons.find((_, index) => digit(index) === key))?.click();
  return { buttons, unsure, onKey, keys: "Keys: the option's number, or ? for cannot tell" };
}

function naming(_, respond, { names }) {
  const question = "What does this picture show?";
  if (names.length) {
    const { buttons, unsure, ...keyboard } = choices(names, "name", respond);
    return { question, parts: [actions(buttons), actions(unsure)], ...keyboard };
  }
  const next = element("button", { className: "primary", disabled: true }, "Next");
  const field = element("input", {
    type: "text",
    ariaLabel: "Name",
    maxLength: MAX_NAME_LENGTH,
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: false,
    oninput: () => (next.disabled = !typed().trim()),
  });
  // Control characters and broken surrogate pairs can be pasted, but not stored.
  const typed = () => field.value.replace(/[\p{Cc}\p{Cs}]/gu, " ").slice(0, MAX_NAME_LENGTH);
  const unsure = onePress(() => respond(null), "", CANNOT_TELL);
  const onsubmit = (event) => {
    event.preventDefault();
    if (typed().trim() === "?") respond(null);
    else if (typed().trim()) respond(typed());
  };
  const form = element("form", { className: "actions", onsubmit }, field, next, unsure);
  return { question, parts: [form], keys: "Type a name, or ? for cannot tell, then Enter" };
}

function identification(options, respond) {
  const { buttons, unsure, ...keyboard } = choices(options, "choice", respond);
  const parts = [element("div", { className: "row" }, buttons), actions(unsure)];
  return { question: "Which picture was the top one made from?", parts, ...keyboard };
}

function similarity(judged, respond) {
  const values = [...Array(TOP_RATING + 1).keys(), null];
  const ratings = judged.map(() => undefined);
  const next = element("button", { className: "primary", disabled: true }, "Next");
  next.onclick = () => respond(ratings);
  let keyed = 0; // the picture that the next key rates
  const scales = judged.map((_, position) =>
    values.map((value) => {
      const onchange = () => {
        ratings[position] = value;
        next.disabled = ratings.includes(undefined);
      };
      const onclick = () => (keyed = (position + 1) % judged.length);
      return element("input", { type: "radio", name: `picture-${position}`, onchange, onclick });
    }),
  );
  const columns = judged.map((image, position) => {
    const labels = scales[position].map((radio, index) =>
      element("label", {}, radio, String(values[index] ?? CANNOT_TELL)),
    );
    const group = { className: "scale", role: "radiogroup", ariaLabel: image.alt };
    return element("div", { className: "judged" }, image, element("div", group, labels));
  });
  const onKey = (event) => {
    const index = [..."0123456789t?"].indexOf(event.key.toLowerCase());
    if (index >= 0) scales[keyed][index].click();
    if (event.key === "Enter" && !event.target.matches("button")) {
      event.preventDefault(); // or the same press would reach the next screen's button
      next.click();
    }
  };
  return {
    question: "How similar to the top picture? 0 is not similar, 10 the same.",
    parts: [element("div", { className: "row" }, columns), actions(next)],
    keys: "Keys, left picture first: 0 to 9, T for ten, ? for cannot tell; then Enter",
    onKey,
  };
}

const TASKS = { naming, identification, similarity };
