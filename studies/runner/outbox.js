// Answers wait here, and in the browser's storage, until the server says that it has them.

import { notify } from "./dom.js";
import { ask } from "./server.js";
import { forget, keep, recall } from "./shelf.js";

const ANSWERS_PER_REQUEST = 50;

export class Outbox {
  #session;
  #onRefusal;
  #nStored;
  #waiting = new Map(); // by trial number
  #sending = null;

  constructor(session, onRefusal) {
    this.#session = session;
    this.#onRefusal = onRefusal;
    this.completion = session.completion;
    session.trials.forEach((_, number) => {
      const answer = recall(this.#key(number));
      if (answer) this.#waiting.set(number, answer);
    });
    this.#acknowledge(session.n_answers);
    addEventListener("beforeunload", (event) => this.#waiting.size && event.preventDefault());
    this.sent();
  }

  /** The number of the first trial with no answer, here or on the server. */
  get next() {
    let number = this.#nStored;
    while (this.#waiting.has(number)) number++;
    return number;
  }

  add(number, answer) {
    if (number < this.#nStored) return this.#saySuperseded();
    this.#waiting.set(number, answer);
    keep(this.#key(number), answer);
    setTimeout(() => this.sent()); // after the next trial is up
  }

  /** Resolves once the server has every answer given so far. */
  sent() {
    this.#sending ??= this.#send().finally(() => (this.#sending = null));
    return this.#sending;
  }

  erase() {
    this.#session.trials.forEach((_, number) => this.#drop(number));
  }

  async #send() {
    while (this.#waiting.has(this.#nStored)) {
      const first = this.#nStored;
      const length = Math.min(this.next - first, ANSWERS_PER_REQUEST);
      const answers = Array.from({ length }, (_, offset) => this.#waiting.get(first + offset));
      try {
        const receipt = await ask("answers", { token: this.#session.token, body: { answers } });
        if (receipt.superseded.length) this.#saySuperseded();
        this.completion = receipt.completion;
        this.#acknowledge(receipt.n_answers);
      } catch (refusal) {
        // An answer that can never be stored is asked again after the reload.
        if (refusal.status === 422) this.#drop(first);
        this.#onRefusal(refusal);
        await new Promise(() => {});
      }
    }
  }

  #acknowledge(nStored) {
    this.#nStored = nStored;
    for (const number of this.#waiting.keys()) if (number < nStored) this.#drop(number);
  }

  #saySuperseded() {
    notify("You had answered that one in another window. Your first answer stands.");
  }

  #drop(number) {
    this.#waiting.delete(number);
    forget(this.#key(number));
  }

  #key(number) {
    return `answer/${this.#session.token}/${number}`;
  }
}
