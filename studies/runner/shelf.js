// What the browser keeps across a reload. Storage may be blocked or full: `keep` says if it was.

const named = (key) => `voxelsight/${key}`;

function attempt(use, otherwise) {
  try {
    return use();
  } catch {
    return otherwise;
  }
}

export const recall = (key) => attempt(() => JSON.parse(localStorage.getItem(named(key))), null);
export const forget = (key) => attempt(() => localStorage.removeItem(named(key)));

export function keep(key, value) {
  return attempt(() => (localStorage.setItem(named(key), JSON.stringify(value)), true), false);
}
