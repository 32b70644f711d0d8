// The screens between trials.

import { actions, element, paragraphs, show } from "./dom.js";

const GENDERS = ["female", "male", "non-binary", "other"];

export function card(title, ...content) {
  show(element("section", { className: "card" }, element("h1", {}, title), ...content));
}

/** Show a text until the rater goes on, which they can once `ready` has resolved. */
export async function pause(title, text, label, ready) {
  const button = element("button", { className: "primary", disabled: true }, "Loading…");
  card(title, paragraphs(text), actions(button));
  await ready;
  Object.assign(button, { disabled: false, textContent: label }).focus({ preventScroll: true });
  await new Promise((resolve) => (button.onclick = resolve));
}

/** Resolve with what the rater tells of themselves, or with null if they decline. */
export function askConsent(study) {
  const age = element("input", { type: "number", min: 1, max: 120, step: 1, autocomplete: "off" });
  age.addEventListener("keydown", ignoreEnter);
  const gender = element(
    "select",
    {},
    element("option", { value: "" }, "Prefer not to say"),
    GENDERS.map((value) => element("option", { value }, value)),
  );
  return new Promise((resolve) => {
    const onsubmit = (event) => {
      event.preventDefault();
      resolve({ consent: true, age: age.valueAsNumber || null, gender: gender.value || null });
    };
    const form = element(
      "form",
      { onsubmit },
      study.ask_age_and_gender && [
        element("label", {}, "Age (optional)", age),
        element("label", {}, "Gender (optional)", gender),
      ],
      actions(
        element("button", { className: "primary" }, "I agree to take part"),
        element("button", { type: "button", onclick: () => resolve(null) }, "I do not agree"),
      ),
    );
    const length = element("p", { className: "hint" }, `It takes about ${study.minutes} minutes.`);
    card("Picture study", length, paragraphs(study.consent), form);
  });
}

function ignoreEnter(event) {
  if (event.key === "Enter") event.preventDefault(); // consent is given with its button only
}

export function thank({ code, url }) {
  card(
    "Thank you",
    paragraphs("All your answers are saved. You may close this page.\n\nYour completion code:"),
    element("p", { className: "code" }, code),
    url && actions(element("a", { className: "primary", href: url }, "Return to Prolific")),
  );
}

export function stop(title, text, label = "Reload") {
  const onclick = () => location.reload();
  const button = element("button", { className: "primary", onclick }, label);
  card(title, paragraphs(text), actions(button));
}
