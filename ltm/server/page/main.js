// Signs in, and starts the page for one user.

import { guarded, showProblem, toast } from "./actions.js";
import { Memory, account, get, memories, on } from "./api.js";
import { startChat } from "./composer.js";
import { $ } from "./dom.js";
import "./export.js";
import "./import.js";
import "./reflection.js";
import { offerSpaces } from "./spaces.js";
import "./sync.js";
import { keep, reloadWith, startAfresh, tab } from "./tab.js";
import "./users.js";
import { showView } from "./views.js";

async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new Error(token ? "That is not a token." : (tab.refusal ?? ""));
  account.token = token;
  const me = await get("me");
  const user = (me.admin && tab.user) || me.user;
  const own = new Memory("users", user, !me.incognito);
  if (user !== tab.user) startAfresh({});
  keep({ token, user, refusal: undefined });
  Object.assign(account, me, { user });
  memories.own = memories.shown = own;
  Object.assign($("user"), { defaultValue: user, readOnly: !me.admin });
  for (const name of ["read-only", "own-read-only"]) document.body.classList.toggle(name, me.incognito);
  for (const shown of [$("panels"), $("whose"), $("sign-out")]) shown.hidden = false;
  $("users").hidden = !me.admin;
  $("entrance").remove();
  showView();
  $("message").focus();
  await Promise.all([startChat(), offerSpaces(tab.space)]).catch((error) => toast(error.message));
}

/** Takes it out of the address, and so out of the browser's history. */
function tokenInLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", location.pathname);
  return token;
}

function showTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
  $("theme").ariaPressed = String(theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
}

// A restarted server has a new token. The draft is still there if the same user comes back.
on("refused", (refusal) => memories.own && reloadWith({ ...tab, token: "", refusal }));
window.onhashchange = () => reloadWith({ ...tab, token: tokenInLink() ?? tab.token });
$("theme").onclick = () => showTheme($("theme").ariaPressed === "true" ? "light" : "dark");
$("sign-in").onsubmit = guarded(() => signIn($("token").value.trim()));
$("sign-out").onclick = () => reloadWith({});

showTheme(localStorage.theme);
signIn(tokenInLink() ?? tab.token ?? "").catch((error) => {
  $("entrance").hidden = false;
  showProblem($("token"), error.message);
  $("token").focus();
});
