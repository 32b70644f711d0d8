// Loads pictures well ahead of their trial.

import { element } from "./dom.js";
import { ask } from "./server.js";

// The lead grows by a trial with each answer, so a crowd that starts together chokes nothing.
const FIRST_LEAD = 5;
const LONGEST_LEAD = 30;
const LANES = 4; // of a browser's six connections: the others stay free for answers

export class Gallery {
  #session;
  #lanes = Array.from({ length: LANES }, () => Promise.resolve());
  #lead = FIRST_LEAD;
  #nRequested = 0;
  #loads = new Map(); // by trial number
  #ready = new Set();

  constructor(session) {
    this.#session = session;
  }

  /** Start on the trials from this one on, as far as its task goes, and let earlier ones go. */
  lookAhead(from) {
    const { trials } = this.#session;
    const end = Math.min(from + this.#lead, trials.length);
    this.#lead = Math.min(this.#lead + 1, LONGEST_LEAD);
    for (let number = from; number < end && trials[number].task === trials[from].task; number++) {
      if (!this.#loads.has(number)) this.#load(number);
    }
    for (const [number, load] of this.#loads) {
      if (number >= from) continue;
      load.then((images) => images.forEach((image) => URL.revokeObjectURL(image.src)), ignore);
      this.#loads.delete(number);
    }
    const decode = (images) => Promise.all(images.map((image) => image.decode()));
    this.#loads.get(from + 1)?.then(decode).catch(ignore); // only a head start
  }

  isReady(number) {
    return this.#ready.has(number);
  }

  /** The images of a trial that `lookAhead` has reached. */
  images(number) {
    return this.#loads.get(number);
  }

  #load(number) {
    const { id, n_pictures: length } = this.#session.trials[number];
    const loads = Array.from({ length }, (_, position) => {
      const lane = this.#nRequested++ % LANES;
      const options = { token: this.#session.token, read: toImage };
      this.#lanes[lane] = this.#lanes[lane].then(() => ask(`pictures/${id}/${position}`, options));
      return this.#lanes[lane];
    });
    const all = Promise.all(loads);
    all.then(() => this.#ready.add(number), ignore); // a refusal surfaces in `images`
    this.#loads.set(number, all);
  }
}

function ignore() {}

async function toImage(response) {
  const src = URL.createObjectURL(await response.blob());
  return new Promise((resolve, onerror) => {
    const onload = (event) => resolve(event.target);
    element("img", { onload, onerror, decoding: "sync", draggable: false, src });
  });
}
