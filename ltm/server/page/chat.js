// The open conversation, and the box to write in.

import { guarded, showProblem } from "./actions.js";
import { account, announce, memories, on } from "./api.js";
import { $, fill, submitOnEnter } from "./dom.js";
import { checkLimit } from "./limits.js";
import { showElsewhere } from "./queue.js";
import { Reply } from "./reply.js";
import { keep, tab } from "./tab.js";
import { Turn } from "./turn.js";

const [LINES_SENT, CHARACTERS_SENT, MESSAGES_AT_ONCE, NEAR_THE_END] = [200, 400000, 100, 120];
let turns = [];
let replying = null;
let earlierCursor = null;

const isIncognito = () => account.incognito || Boolean(tab.incognito);
export const isLearning = () => turns.some((turn) => turn.job?.state === "waiting");

export async function startChat() {
  $("message").value = tab.draft ?? "";
  checkLimit($("message"));
  $("incognito").disabled = account.incognito;
  $("destination").textContent = account.model === "embedded" ? "The model runs on ltm's machine." : `Sent to ${account.model}`;
  await openChat(tab.session);
}

/** Without a session, a new one starts. */
export async function openChat(session) {
  replying?.stop();
  setReplying(null);
  [turns, earlierCursor] = [[], null];
  keep({ session: session ?? `web-${crypto.getRandomValues(new Uint32Array(2)).join("")}` });
  document.body.classList.toggle("incognito", isIncognito());
  $("incognito").checked = isIncognito();
  $("message").placeholder = isIncognito() ? "Write a message, incognito" : "Write a message";
  $("earlier").hidden = true;
  fill($("messages"));
  announce("opened", tab.session);
  if (session) await showEarlier();
  $("scroller").scrollTop = $("scroller").scrollHeight;
  await announce("changed");
}

async function showEarlier() {
  const [box, open] = [$("scroller"), turns];
  const page = await memories.own.read("chat", { session: tab.session, limit: MESSAGES_AT_ONCE, cursor: earlierCursor });
  if (turns !== open) return;
  const earlier = [];
  for (const { id, speaker, text, at, tree } of page.messages.reverse()) {
    const line = { id, speaker, text, at, kept: true };
    if (!tree || !earlier.length) earlier.push(Object.assign(new Turn(tree ? null : line, answer), { jobId: id }));
    if (tree) earlier.at(-1).addReply(line, tree);
  }
  const fromTheEnd = box.scrollHeight - box.scrollTop;
  turns.unshift(...earlier);
  $("messages").prepend(...earlier.map((turn) => turn.node));
  [earlierCursor, $("earlier").hidden] = [page.next, !page.next];
  box.scrollTop = box.scrollHeight - fromTheEnd;
}

export async function showQueue() {
  const queued = turns.filter((turn) => turn.jobId); // a later one may not be in this answer yet
  const { jobs } = await memories.own.read("queue", { limit: 1000 });
  following(() => queued.forEach((turn) => turn.setJob(jobs.find((job) => job.id === turn.jobId))));
  showElsewhere(jobs.filter((job) => !turns.some((turn) => turn.jobId === job.id)));
}

function following(change) {
  const box = $("scroller");
  const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END;
  change();
  if (wasAtEnd) box.scrollTop = box.scrollHeight;
}

async function send(event) {
  event.preventDefault();
  const [text, open] = [$("message").value.trim(), turns];
  if (!text) return;
  showProblem($("message"), replying ? "Wait for the reply, or stop it." : "");
  if (replying) return;
  const turn = new Turn({ speaker: "user", text }, answer);
  turns.push(turn);
  $("messages").append(turn.node);
  $("scroller").scrollTop = $("scroller").scrollHeight;
  setDraft("");
  try {
    await answer(turn);
  } catch (error) {
    open.pop().node.remove();
    if (turns === open) setDraft([text, $("message").value].filter(Boolean).join("\n"));
    showProblem($("message"), `Not sent. ${error.message}`);
  }
}

/** For the last turn, which the server may have had before. */
async function answer(turn) {
  const reply = new Reply(turn, following);
  let room = CHARACTERS_SENT;
  const lines = turns.slice(0, -1).flatMap((each) => each.lines).slice(-LINES_SENT);
  const earlier = lines.reverse().filter((line) => (room -= line.text.length) >= 0).reverse();
  setReplying(reply);
  try {
    await reply.fetch({ session: tab.session, message: turn.said.text, again: turn.said.id, earlier, incognito: isIncognito() });
  } finally {
    if (replying === reply) setReplying(null);
  }
  announce("changed");
}

function setReplying(reply) {
  if (replying) showProblem($("message"), $("message").validationMessage);
  if ([$("submit"), $("stop")].includes(document.activeElement)) $("message").focus();
  replying = reply;
  [$("submit").hidden, $("stop").hidden] = [Boolean(reply), !reply];
}

function setDraft(text) {
  $("message").value = text;
  keepDraft();
}

// A browser may write what a tab keeps to its disk.
const keepDraft = () => keep({ draft: isIncognito() || !$("message").validity.valid ? "" : $("message").value });

// What was erased leaves the screen too.
on("erased", () => openChat(tab.session));
on("deleted", (session) => session === tab.session && openChat());
$("composer").onsubmit = send;
$("message").onkeydown = submitOnEnter;
$("message").oninput = keepDraft;
$("stop").onclick = () => replying?.stop();
$("earlier").onclick = guarded(showEarlier);
// Either way a new conversation starts, or a later reply could carry what was said incognito into a kept one.
$("incognito").onchange = () => {
  keep({ incognito: $("incognito").checked, draft: "" });
  openChat();
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.defaultPrevented && !document.querySelector("dialog")) replying?.stop();
});
