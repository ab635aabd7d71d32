// The list of kept conversations.

import { button, iconButton, toast } from "./actions.js";
import { account, announce, memories, on, withQuery } from "./api.js";
import { Dialog } from "./dialog.js";
import { $, counted, element, meta, shortened, when, words } from "./dom.js";
import { List } from "./list.js";
import { tab } from "./tab.js";
import { openChat } from "./transcript.js";
import { showView } from "./views.js";

const query = () => $("conversation-search").value.trim();

export const conversations = new List($("conversation-list"), {
  size: 50,
  key: (conversation) => conversation.session,
  draw,
  async load(paging) {
    const page = await memories.own.read("conversations", { ...paging, newest_first: true, roles: false, q: query() });
    return { ...page, items: page.conversations };
  },
  onDrawn() {
    const none = account.keeps_conversations ? "No conversation yet." : "This server does not save conversations.";
    conversations.root.querySelector(".empty").textContent = query() ? "No conversation matches that." : none;
  },
});

function draw({ session, title, last_at, messages, passage }) {
  const label = [words("span", title, "title"), passage && words("span", shortened(passage, 160), "meta")];
  const opener = button([...label, element("span", { className: "meta" }, when(last_at, true))], () => resume(session), "open");
  Object.assign(opener, { value: session, ariaCurrent: String(session === tab.session) });
  const remover = iconButton("erase", `Delete “${title}”`, () => askToDelete(session, title, messages), "writes-own");
  return element("li", { className: "conversation" }, opener, remover);
}

export async function resume(session) {
  showView("chat");
  $("message").focus();
  if (session !== tab.session) await openChat(session);
}

function askToDelete(session, title, messages) {
  const warning = element("p", {}, "This cannot be undone. Facts that were learned from it stay.");
  const dialog = new Dialog("Delete this conversation?", words("q", title), meta(counted(messages, "message")), warning);
  const remove = async () => {
    await memories.own.write("DELETE", withQuery("conversations", { session }));
    await announce("deleted", session);
    toast("Deleted.");
  };
  dialog.offer("Delete", remove, "danger");
}

conversations.filterBy($("conversation-search").form);
$("to-conversations").onclick = () => $("conversation-search").focus();
on("opened", (session) => {
  for (const opener of conversations.list.querySelectorAll(".open")) opener.ariaCurrent = String(opener.value === session);
});
for (const starter of document.querySelectorAll(".new-chat")) starter.onclick = () => resume();
