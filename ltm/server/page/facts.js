import { announce, ownPath, read, request, write } from "./api.js";
import { $, element, guarded, iconButton, redraw, toast, when } from "./dom.js";
import { erase } from "./erase.js";

const PAGE = 100;
const MOST = 10000;
let wanted = PAGE;
let latestRequest = 0;
let drawn = "";
let known = null;

export function resetFacts() {
  [wanted, drawn, known, $("search").value] = [PAGE, "", null, ""];
  $("fact-list").replaceChildren();
}

export async function showFacts() {
  const [query, number] = [$("search").value.trim(), ++latestRequest];
  const [page, found] = await Promise.all([
    read("facts", { limit: query ? MOST : wanted, newest_first: true }),
    query && read("search", { q: query, k: 50, spaces: "" }),
  ]);
  const facts = query ? matches(query, found.hits, page.facts) : page.facts;
  const state = JSON.stringify([facts, page.total, query, wanted]);
  if (number !== latestRequest || state === drawn || $("fact-list").querySelector("form")) return;
  drawn = state;
  const isNew = (fact) => !query && known && !known.has(fact.text);
  redraw($("fact-list"), facts.slice(0, wanted).map((fact) => row(fact, isNew(fact))), $("search"));
  if (!query) known = new Set(facts.map((fact) => fact.text));
  $("count").textContent = page.total.toLocaleString();
  $("more-facts").hidden = wanted >= Math.min(query ? facts.length : page.total, MOST);
  $("no-facts").hidden = facts.length > 0;
  $("no-facts").textContent = query ? "No fact bears on that." : "Nothing is remembered yet.";
}

/** What holds the letters typed so far, then what is close in meaning. */
function matches(query, hits, facts) {
  const byId = new Map(facts.map((fact) => [fact.id, fact]));
  const holding = facts.filter((fact) => fact.text.toLowerCase().includes(query.toLowerCase()));
  return [...new Set([...holding, ...hits.map((hit) => byId.get(hit.id) ?? hit)])];
}

function row(fact, isNew) {
  const path = `facts/${encodeURIComponent(fact.id)}`;
  const pin = iconButton("pin", "Pin", () => write("PATCH", path, { pinned: !fact.pinned }));
  Object.assign(pin, { ariaPressed: String(Boolean(fact.pinned)), title: "Pin: it goes with every message" });
  const actions = element(
    "div",
    { className: "actions" },
    pin,
    iconButton("edit", "Edit", () => edit(item, fact, path)),
    iconButton("forget", "Forget", () => forget(fact, path)),
    iconButton("erase", "Erase", () => erase({ fact: fact.id })),
  );
  const text = element("p", { id: `text-${fact.id}`, className: "text", dir: "auto" }, fact.text);
  for (const button of actions.children) button.setAttribute("aria-describedby", text.id);
  const origin = [when(fact.learned_at), fact.source && `“${fact.source.slice(0, 300)}”`].filter(Boolean).join(" · ");
  const meta = element("p", { className: "meta", title: origin }, origin);
  const item = element("li", { id: `fact-${fact.id}`, className: isNew ? "fact new" : "fact" }, text, meta, actions);
  return item;
}

function edit(item, fact, path) {
  const shown = [...item.children];
  const box = element("textarea", { value: fact.text, ariaLabel: "Fact", required: true, dir: "auto" });
  const close = () => {
    item.replaceChildren(...shown);
    item.querySelector("[aria-label=Edit]").focus();
    announce("changed");
  };
  const save = guarded(async () => {
    const result = await write("PATCH", path, { text: box.value });
    if (result.edits.length) announce("removed", fact);
    close();
  });
  const cancel = element("button", { type: "button", className: "quiet", onclick: close }, "Cancel");
  const buttons = element("div", { className: "buttons" }, cancel, element("button", { className: "primary" }, "Save"));
  const form = element("form", { onsubmit: save }, box, buttons);
  form.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") close();
    if (event.key === "Enter" && event.target === box && !event.shiftKey) {
      event.preventDefault();
      form.requestSubmit();
    }
  };
  item.replaceChildren(form);
  box.focus();
}

async function forget(fact, path) {
  await write("DELETE", path);
  announce("removed", fact);
  toast("Forgotten.", async () => {
    await write("POST", "undo", { change: fact.id });
    toast("It is back.");
  });
}

let typing;
$("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(guarded(showFacts), 200);
};
$("more-facts").onclick = guarded(() => {
  [wanted, known] = [Math.min(2 * wanted, MOST), null];
  return showFacts();
});
$("add").onsubmit = guarded(async () => {
  const result = await write("POST", "facts", { facts: [$("new-fact").value] });
  $("new-fact").value = "";
  toast(result.status === "saved" ? "Saved." : "That is known already.");
});
$("erase-all").onclick = guarded(() => erase({ all: true }));
$("export").onclick = guarded(async () => {
  const href = URL.createObjectURL(await (await request("GET", ownPath("export"))).blob());
  element("a", { href, download: "memory.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
});
