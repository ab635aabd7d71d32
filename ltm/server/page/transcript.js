// The open conversation: its turns on the screen, kept in step with those that the server has.

import { guarded } from "./actions.js";
import { announce, memories, on } from "./api.js";
import { $, fill } from "./dom.js";
import { showElsewhere } from "./queue.js";
import { keep, tab } from "./tab.js";
import { Turn } from "./turn.js";

const [MESSAGES_AT_ONCE, NEAR_THE_END] = [100, 120];
const box = $("scroller");

/** Replaced whole when another is opened, so that a late answer can tell that it is not wanted. */
export let open = { turns: [] };

export const isLearning = () => open.turns.some((turn) => turn.job?.state === "waiting");

/** Without a session, a new one starts. */
export async function openChat(session) {
  keep({ session: session ?? `web-${crypto.getRandomValues(new Uint32Array(2)).join("")}` });
  open = { session: tab.session, turns: [], seenIds: new Set(), isLoaded: !session };
  $("earlier").hidden = true;
  fill($("messages"));
  announce("opened", tab.session);
  await announce("changed");
}

export function addTurn(turn) {
  open.turns.push(turn);
  $("messages").append(turn.node);
  return turn;
}

export function removeTurn(turn) {
  open.turns = open.turns.filter((each) => each !== turn);
  turn.node.remove();
}

/** Runs a change, and keeps the end of the chat in sight if it was. */
export function following(change) {
  const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END;
  change();
  if (wasAtEnd) box.scrollTop = box.scrollHeight;
}

function turnsOf(messages, last) {
  const turns = [];
  for (const { id, speaker, text, at, tree } of messages.toReversed()) {
    const line = { id, speaker, text, at, kept: true };
    open.seenIds.add(id);
    if (!tree || !last) turns.push((last = Object.assign(new Turn(tree ? null : line), { jobId: id })));
    if (tree) last.addReply(line, tree);
  }
  if (turns.length && !last.replies.length) last.setStatus("No reply was kept.", "meta");
  return turns;
}

async function showEarlier() {
  const chat = open;
  const page = await memories.own.read("chat", { session: chat.session, limit: MESSAGES_AT_ONCE, cursor: chat.cursor });
  if (chat !== open) return;
  const [earlier, fromTheEnd] = [turnsOf(page.messages.filter(({ id }) => !isShown(id))), box.scrollHeight - box.scrollTop];
  chat.turns.unshift(...earlier);
  $("messages").prepend(...earlier.map((turn) => turn.node));
  if (!page.next && document.activeElement === $("earlier")) box.focus();
  [chat.cursor, $("earlier").hidden] = [page.next, !page.next];
  box.scrollTop = chat.isLoaded ? box.scrollHeight - fromTheEnd : box.scrollHeight;
  chat.isLoaded = true;
}

const isShown = (id) => open.turns.some((turn) => turn.lines.some((line) => line.id === id));

/** Drops what has been deleted or erased elsewhere, and adds what has been said elsewhere. */
export async function followChat(revision) {
  const chat = open;
  if (!chat.session || chat.revision === revision) return;
  if (!chat.isLoaded) {
    await showEarlier();
    chat.revision = revision;
    return;
  }
  if (chat.isReplying) return;
  const state = () => JSON.stringify([open === chat, chat.isReplying, chat.turns.map((turn) => turn.lines.map((line) => line.id))]);
  const before = state();
  const known = chat.turns.flatMap((turn) => turn.lines.filter((line) => line.kept).map((line) => line.id));
  const page = await memories.own.ask("chat/changes", { session: chat.session, known });
  if (state() !== before) return;
  chat.revision = revision;
  const ids = new Set(page.kept);
  following(() => {
    for (const turn of chat.turns) {
      // A reply that repeats something private was never kept, and stays.
      if (turn.replies.some(({ id }) => chat.seenIds.has(id) && !ids.has(id))) turn.clearReply();
      if (turn.said ? turn.said.kept && !ids.has(turn.said.id) : !turn.replies.length) removeTurn(turn);
    }
    chat.seenIds = ids;
    turnsOf(page.messages, chat.turns.at(-1)).forEach(addTurn);
  });
  if (!ids.size && !page.messages.length) $("earlier").hidden = true;
}

export async function showQueue() {
  const queued = open.turns.filter((turn) => turn.jobId); // a later one may not be in this answer yet
  const { jobs } = await memories.own.read("queue", { limit: 1000 });
  following(() => queued.forEach((turn) => turn.setJob(jobs.find((job) => job.id === turn.jobId))));
  showElsewhere(jobs.filter((job) => !open.turns.some((turn) => turn.jobId === job.id)));
}

on("erased", () => open.turns.forEach((turn) => turn.dropRecalled()));
on("deleted", (session) => session === open.session && openChat());
$("earlier").onclick = guarded(showEarlier);
