// Talking to the server. Paths are relative, so a proxy may serve the study under any prefix.

import { notify } from "./dom.js";

const TIMEOUT_MS = 30_000;
const FIRST_WAIT_MS = 200;
const LONGEST_WAIT_MS = 3_000;
const QUIET_ATTEMPTS = 2;

/** The server has said no, and asking again would not help. */
export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let nWaiting = 0;

/** Ask until the server replies or refuses. `read` turns the response into the result. */
export async function ask(path, { token, body, read = (response) => response.json() }) {
  for (let attempt = 0; ; attempt++) {
    try {
      const response = await fetch(`api/${path}`, {
        method: body ? "POST" : "GET",
        headers: {
          ...(body && { "Content-Type": "application/json" }),
          ...(token && { Authorization: `Bearer ${token}` }),
        },
        body: body && JSON.stringify(body),
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      if (response.ok) return settled(attempt, await read(response));
      if (response.status < 500 && ![408, 429].includes(response.status)) {
        // A proxy's error page is not JSON: that throws, and is tried again.
        const { error } = await response.json();
        if (error) throw settled(attempt, new Refused(response.status, error));
      }
    } catch (error) {
      if (error instanceof Refused) throw error;
    }
    if (attempt === QUIET_ATTEMPTS) {
      nWaiting++;
      notify("No connection. Your answers are kept on this device; please keep this page open.");
    }
    const wait = Math.min(FIRST_WAIT_MS * 2 ** attempt, LONGEST_WAIT_MS);
    await new Promise((resume) => setTimeout(resume, wait * (0.5 + Math.random() / 2)));
  }
}

function settled(attempt, outcome) {
  if (attempt > QUIET_ATTEMPTS && --nWaiting === 0) notify("");
  return outcome;
}
