// Keeps the page in step with the server, whoever changes memory.

import { clearProblems } from "./actions.js";
import { UNREACHABLE, announce, memories, on } from "./api.js";
import { conversations } from "./conversations.js";
import { $ } from "./dom.js";
import { facts } from "./facts.js";
import { forgotten } from "./forgotten.js";
import { offerSpaces } from "./spaces.js";
import { timeline } from "./timeline.js";
import { followChat, isLearning, showQueue } from "./transcript.js";

const POLL_MILLISECONDS = { learning: 700, idle: 3000 };
const ofMemory = [facts, forgotten, timeline];
let [running, next, timer, erasures] = [Promise.resolve(), null, 0, null];

/** One at a time, so that an old answer never overwrites a newer one. It never fails. */
function refresh() {
  next ??= running.then(() => {
    next = null;
    return (running = readAll());
  });
  return next;
}

async function readAll() {
  if (!memories.own) return;
  clearTimeout(timer);
  try {
    const [own, shown] = [await memories.own.read("revision"), memories.shown];
    if (erasures !== null && erasures !== own.erasures) announce("erased");
    erasures = own.erasures;
    await followChat(own.revision);
    await showQueue();
    const { revision } = shown.isSpace ? await shown.read("revision").catch(ifErased) : own;
    const lists = shown === memories.shown ? ofMemory : [];
    await Promise.all([conversations.follow(own.revision), ...lists.map((list) => list.follow(revision))]);
    $("trouble").textContent = "";
    clearProblems(UNREACHABLE);
  } catch (error) {
    if ($("trouble").textContent !== error.message) $("trouble").textContent = error.message;
  }
  timer = setTimeout(poll, POLL_MILLISECONDS[isLearning() ? "learning" : "idle"]);
}

function ifErased(error) {
  if (error.status !== 404) throw error;
  offerSpaces("");
  throw new Error("That space has been erased.");
}

const poll = () => document.hidden || refresh();

on("changed", refresh);
on("switched", () => {
  for (const list of ofMemory) list.clear();
  for (const form of document.querySelectorAll("#memory form[role=search]")) form.reset();
  return refresh();
});
document.addEventListener("visibilitychange", poll);
