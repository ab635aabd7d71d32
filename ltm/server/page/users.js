// For the administrator: the list of users, and opening another's memory.

import { button, guarded } from "./actions.js";
import { Memory, account, get } from "./api.js";
import { Dialog } from "./dialog.js";
import { $, counted, element, when, words } from "./dom.js";
import { List } from "./list.js";
import { offerSpaces, startSpace } from "./spaces.js";
import { reloadWith } from "./tab.js";

function open(user) {
  if (user && user !== account.user) reloadWith({ token: account.token, user: new Memory("users", user).name });
}

function draw({ name, facts, conversations, changed_at, error }) {
  const counts = [counted(facts, "fact"), counted(conversations, "conversation"), changed_at && `changed ${when(changed_at)}`];
  const label = [words("span", name, "title"), element("span", { className: "meta" }, error ?? counts.filter(Boolean).join(" · "))];
  const opener = Object.assign(button(label, () => open(name), "open"), { ariaCurrent: String(name === account.user) });
  return element("li", { className: "conversation" }, opener);
}

async function load(paging) {
  const page = await get("users", paging);
  return { ...page, items: page.users };
}

$("users").onclick = guarded(async () => {
  const more = element("button", { type: "button", className: "quiet more" }, "Show more");
  const root = element("div", {}, element("ul", {}), element("p", { className: "empty" }, "No user has a memory yet."), more);
  const dialog = new Dialog("Users");
  const newSpace = button("New space", () => [dialog.close(), startSpace()], "quiet writes-own");
  dialog.cancel.before(newSpace);
  if (await dialog.waitFor("Counting…", new List(root, { size: 100, key: (user) => user.name, load, draw }).refresh())) dialog.show(root);
  await offerSpaces();
});
$("whose").onsubmit = guarded(() => open($("user").value.trim()));
// The name at the top must never be another than the one whose memory is open.
$("user").onblur = () => $("whose").reset();
