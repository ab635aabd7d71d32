// The box to write in, with Send, Stop and the incognito switch.

import { showProblem } from "./actions.js";
import { account, announce, memories, on } from "./api.js";
import { $, submitOnEnter } from "./dom.js";
import { checkLimit } from "./limits.js";
import { Reply } from "./reply.js";
import { keep, tab } from "./tab.js";
import { addTurn, open, openChat, removeTurn } from "./transcript.js";
import { Turn } from "./turn.js";

const [LINES_SENT, CHARACTERS_SENT] = [200, 400000];
let replying = null;

const isIncognito = () => account.incognito || Boolean(tab.incognito);

export async function startChat() {
  $("message").value = tab.draft ?? "";
  $("incognito").disabled = account.incognito;
  const destination = account.model === "embedded" ? "The model runs on ltm's machine." : `Sent to ${account.model}`;
  Object.assign($("destination"), { textContent: destination, title: destination });
  await openChat(tab.session);
}

async function send(event) {
  event.preventDefault();
  const [text, chat] = [$("message").value.trim(), open];
  if (!text) return;
  if (!replying && !chat.isLoaded) await announce("changed"); // or the model would miss the earlier messages
  showProblem($("message"), replying ? "Wait for the reply, or stop it." : "");
  if (replying || chat !== open) return;
  const turn = addTurn(new Turn({ speaker: "user", text }));
  $("scroller").scrollTop = $("scroller").scrollHeight;
  setDraft("");
  try {
    await answer(turn);
  } catch (error) {
    removeTurn(turn);
    if (chat === open) setDraft([text, $("message").value].filter(Boolean).join("\n"));
    showProblem($("message"), `Not sent. ${error.message}`);
  }
}

/** For the last turn, which the server may have had before. */
async function answer(turn) {
  const [chat, reply, space] = [open, new Reply(turn), memories.shown.isSpace ? memories.shown.name : null];
  let room = CHARACTERS_SENT;
  const lines = chat.turns.slice(0, -1).flatMap((each) => each.lines).slice(-LINES_SENT);
  const earlier = lines.reverse().filter((line) => (room -= line.text.length) >= 0).reverse();
  memories.own.lastPin = {};
  setReplying(reply);
  try {
    await reply.fetch({ session: chat.session, message: turn.said.text, again: turn.said.id, earlier, space, incognito: isIncognito() });
  } finally {
    if (replying === reply) setReplying(null);
  }
  announce("changed");
}

function setReplying(reply) {
  if (replying) showProblem($("message"));
  checkLimit($("message"));
  if ([$("submit"), $("stop")].includes(document.activeElement)) $("message").focus();
  [replying, open.isReplying] = [reply, Boolean(reply)];
  [$("submit").hidden, $("stop").hidden] = [Boolean(reply), !reply];
}

function setDraft(text) {
  $("message").value = text;
  checkLimit($("message"));
  keepDraft();
}

// A browser may write what a tab keeps to its disk.
const keepDraft = () => keep({ draft: isIncognito() || !$("message").validity.valid ? "" : $("message").value });

on("retry", answer);
on("opened", () => {
  replying?.stop();
  setReplying(null);
  document.body.classList.toggle("incognito", isIncognito());
  $("incognito").checked = isIncognito();
  $("message").placeholder = isIncognito() ? "Write a message, incognito" : "Write a message";
});
$("composer").onsubmit = send;
$("message").onkeydown = submitOnEnter;
$("message").oninput = keepDraft;
$("stop").onclick = () => replying?.stop();
// Either way a new conversation starts, or a later reply could carry what was said incognito into a kept one.
$("incognito").onchange = ({ target }) => {
  keep({ incognito: target.checked });
  setDraft(target.checked ? $("message").value : "");
  openChat();
};
addEventListener("keydown", ({ key, target, defaultPrevented }) => {
  const isTaken = defaultPrevented || document.querySelector("dialog") || (target.type === "search" && target.value);
  if (key === "Escape" && !isTaken) replying?.stop();
});
