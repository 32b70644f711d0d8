// The course of a study, from consent to completion code.

import { byId, freezeScreen, notify, paragraphs } from "./dom.js";
import { Gallery } from "./gallery.js";
import { Outbox } from "./outbox.js";
import { askConsent, card, pause, stop, thank } from "./screens.js";
import { ask, Refused } from "./server.js";
import { keep, recall } from "./shelf.js";
import { present } from "./trials.js";

const TITLES = {
  naming: "Name the picture",
  identification: "Find the original",
  similarity: "Rate the similarity",
};

function describeArrival() {
  const link = location.pathname.split("/").pop();
  const query = new URLSearchParams(location.search);
  let seat = query.get("seat") ?? recall(`seat/${link}`);
  if (!seat) {
    seat = crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (!keep(`seat/${link}`, seat)) {
      query.set("seat", seat); // with storage blocked, the address carries it over a reload
      history.replaceState(null, "", `?${query}`);
    }
  }
  return {
    link,
    seat,
    prolific_pid: query.get("PROLIFIC_PID"),
    prolific_study: query.get("STUDY_ID"),
    prolific_session: query.get("SESSION_ID"),
  };
}

function halt(title, text, label) {
  freezeScreen(() => stop(title, text, label));
  byId("withdraw").hidden = true;
}

let isWithdrawing = false;

function fail(error) {
  if (isWithdrawing && error.status === 401) return; // answers that were still on their way
  if (!(error instanceof Refused)) console.error(error);
  halt("The study cannot go on", error.message);
}

function sayWithdrawn() {
  const text = "Everything you entered has been erased. You may close this page.";
  freezeScreen(() => card("You have withdrawn", paragraphs(text)));
  byId("progress").hidden = true;
  byId("count").textContent = "";
}

function offerWithdrawal({ token }, outbox, withdrawnKey) {
  byId("withdraw").hidden = false;
  byId("withdraw").onclick = () => byId("confirm").showModal();
  byId("stay").onclick = () => byId("confirm").close();
  byId("erase").onclick = async () => {
    byId("confirm").close();
    byId("withdraw").hidden = true;
    isWithdrawing = true;
    freezeScreen(() => card("Erasing your answers…", paragraphs("Please keep this page open.")));
    try {
      await ask("withdraw", { token, body: {} });
    } catch (refusal) {
      if (refusal.status !== 401) return fail(refusal); // 401: an earlier attempt got through
    }
    outbox.erase();
    keep(withdrawnKey, true);
    sayWithdrawn();
  };
}

/** The newest tab takes over, so that no trial is seen twice. */
function yieldToOtherTabs({ token }) {
  const tabs = new BroadcastChannel(token);
  tabs.postMessage("opened");
  tabs.onmessage = () =>
    halt("Open in another tab", "Carry on there, or bring the study back.", "Continue here");
}

async function runTrials(study, session, outbox) {
  const { trials } = session;
  const gallery = new Gallery(session);
  const load = async (number) => {
    gallery.lookAhead(number);
    return gallery.images(number);
  };
  Object.assign(byId("progress"), { hidden: false, max: trials.length });
  let previous = null;
  let sincePause = 0;
  for (let number = outbox.next; number < trials.length; number = outbox.next) {
    const trial = trials[number];
    byId("progress").value = number;
    byId("count").textContent = `${number + 1} of ${trials.length}`;
    if (trial.task !== previous?.task) {
      // The server holds a task's pictures back until it has the answers to the task before.
      const ready = outbox.sent().then(() => load(number));
      await pause(TITLES[trial.task], study.instructions[trial.task], "Begin", ready);
      sincePause = 0;
    } else if (previous.practice && !trial.practice) {
      await pause("Practice is over", "From here on, your answers count.", "Continue");
      sincePause = 0;
    } else if (study.break_every && sincePause >= study.break_every) {
      await pause("Take a break", "Rest your eyes for as long as you like.", "Continue");
      sincePause = 0;
    }
    if (!gallery.isReady(number)) card("Loading pictures…");
    outbox.add(number, await present(trial, await load(number)));
    previous = trial;
    sincePause++;
  }
  byId("progress").value = trials.length;
}

async function run() {
  const arrival = describeArrival();
  const withdrawnKey = `withdrawn/${arrival.link}/${arrival.prolific_pid ?? arrival.seat}`;
  if (recall(withdrawnKey)) return sayWithdrawn();
  let { study, session } = await ask("arrive", { body: arrival });
  const flags = [study.pilot && "Pilot run", study.simulated && "Pictures from simulated data"];
  byId("flags").textContent = flags.filter(Boolean).join(" · ");
  if (!session) {
    const consent = await askConsent(study);
    if (!consent) return card("Thank you", paragraphs("Nothing has been recorded."));
    card("Starting…");
    session = await ask("join", { body: { ...arrival, ...consent } });
  }
  yieldToOtherTabs(session);
  const outbox = new Outbox(session, fail);
  offerWithdrawal(session, outbox, withdrawnKey);
  await runTrials(study, session, outbox);
  card("Saving your answers…", paragraphs("Please keep this page open."));
  await outbox.sent();
  notify("");
  thank(outbox.completion);
}

run().catch(fail);
