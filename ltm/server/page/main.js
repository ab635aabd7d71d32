import { account, news, request } from "./api.js";
import { isLearning, newChat, showQueue } from "./chat.js";
import { $, guarded } from "./dom.js";
import { resetFacts, showFacts } from "./facts.js";
import { resetTimeline, showTimeline } from "./timeline.js";

const POLL_MILLISECONDS = { learning: 700, idle: 4000 };
const narrow = matchMedia("(width <= 52rem)");
const main = document.querySelector("main");
let nextPoll;

async function refresh() {
  if (main.hidden) return;
  try {
    await showQueue();
    await Promise.all([showFacts(), document.body.dataset.view === "timeline" && showTimeline()]);
  } finally {
    clearTimeout(nextPoll);
    nextPoll = setTimeout(poll, POLL_MILLISECONDS[isLearning() ? "learning" : "idle"]);
  }
}

function poll() {
  if (!document.hidden) guarded(refresh)();
}

function openMemory(user) {
  account.user = $("user").value = sessionStorage.user = user;
  newChat();
  resetFacts();
  resetTimeline();
  return refresh();
}

function showSignedIn(isSignedIn) {
  main.hidden = $("whose").hidden = $("sign-out").hidden = !isSignedIn;
  $("sign-in").hidden = isSignedIn;
  $(isSignedIn ? "message" : "token").focus();
}

async function signIn(token) {
  account.token = token;
  let me;
  try {
    if (!/^[ -~]+$/.test(token)) throw new Error(token ? "That is not a token." : "");
    me = await (await request("GET", "me")).json();
  } catch (error) {
    showSignedIn(false);
    $("sign-in-error").textContent = error.message;
    return;
  }
  sessionStorage.token = token;
  $("token").value = "";
  $("user").readOnly = !me.admin;
  $("destination").textContent = me.model === "embedded" ? "The model runs on ltm's machine." : `Sent to ${me.model}`;
  showSignedIn(true);
  await openMemory((me.admin && sessionStorage.user) || me.user);
}

function signOut(reason) {
  sessionStorage.clear();
  account.token = "";
  newChat();
  resetFacts();
  resetTimeline();
  showSignedIn(false);
  $("sign-in-error").textContent = reason;
}

function signInFromLink() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", location.pathname);
  return signIn(linked ?? sessionStorage.token ?? "");
}

function showView(view) {
  document.body.dataset.view = view;
  const current = view === "chat" && !narrow.matches ? "facts" : view;
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = String(tab.dataset.view === current);
  return refresh();
}

function showTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
  $("theme").ariaPressed = String(theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
}

for (const tab of document.querySelectorAll("nav button")) tab.onclick = guarded(() => showView(tab.dataset.view));
narrow.onchange = guarded(() => showView(document.body.dataset.view));
news.addEventListener("changed", guarded(refresh));
news.addEventListener("refused", ({ detail }) => signOut(detail));
document.addEventListener("visibilitychange", poll);
window.onhashchange = guarded(signInFromLink);
$("theme").onclick = () => showTheme($("theme").ariaPressed === "true" ? "light" : "dark");
$("sign-in").onsubmit = guarded(() => signIn($("token").value.trim()));
$("sign-out").onclick = () => signOut("");
$("whose").onsubmit = (event) => event.preventDefault();
$("user").onchange = guarded(() => openMemory($("user").value.trim() || account.user));

showTheme(localStorage.theme);
showView("chat");
guarded(signInFromLink)();
