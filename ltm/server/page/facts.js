// The list of facts, its filters, and the form that adds one.

import { button, guarded, iconButton, toast } from "./actions.js";
import { memories, on } from "./api.js";
import { lastDay } from "./changes.js";
import { $, counted, element, fill, meta, shortened, submitOnEnter, when, words } from "./dom.js";
import { edit, splitTags } from "./editor.js";
import { erase } from "./erase.js";
import { restore } from "./forgotten.js";
import { showHistory } from "./history.js";
import { List } from "./list.js";

const [search, filter] = [$("fact-search"), $("fact-filter")];
const FILTERS = { newest: {}, oldest: { newest_first: false }, pinned: { pinned: true }, expired: { expired: true } };

export const facts = new List($("fact-list"), {
  size: 100,
  draw,
  async load(paging) {
    const chosen = FILTERS[filter.value] ?? { tags: filter.value.slice("#".length) };
    const page = await memories.shown.read("facts", { ...paging, newest_first: true, q: search.value.trim(), ...chosen });
    return { ...page, items: page.facts };
  },
  onDrawn({ total, tags }) {
    const isAll = !search.value.trim() && ["newest", "oldest"].includes(filter.value);
    $("fact-count").textContent = counted(total, "fact") + (isAll ? "" : " found");
    facts.root.querySelector(".empty").textContent = isAll ? "Nothing is remembered yet." : "No fact matches that.";
    offerTags(tags, filter.value);
  },
});

function offerTags(tags, chosen) {
  const values = [...new Set([...tags.map((tag) => `#${tag}`), ...(chosen in FILTERS ? [] : [chosen])])];
  const options = values.map((value) => new Option(value.slice("#".length), value));
  if (String(values) !== String([...$("tag-options").children].map((each) => each.value))) fill($("tag-options"), options);
  [filter.value, $("tag-options").hidden] = [chosen, !values.length];
}

function draw(fact, isNew) {
  const memory = memories.shown;
  const pin = iconButton("pin", "Pin", () => setPinned(memory, fact, !fact.pinned), "writes");
  Object.assign(pin, { ariaPressed: String(fact.pinned), title: "Pin: it goes with every message" });
  const buttons = [
    pin,
    iconButton("edit", "Edit", () => edit(row, memory, fact), "writes"),
    iconButton("history", "History", () => showHistory(memory, fact)),
    iconButton("forget", "Forget", () => forget(memory, fact), "writes"),
    iconButton("erase", "Erase", () => erase(memory, fact), "writes"),
  ];
  const text = Object.assign(words("p", fact.text), { id: `text-${fact.id}` });
  for (const each of buttons) each.setAttribute("aria-describedby", text.id);
  const hasExpired = fact.expires && new Date(`${fact.expires}T23:59:59`) < new Date();
  const expiry = fact.expires && element("span", {}, `${hasExpired ? "Expired after" : "Until"} ${lastDay(fact.expires)}`);
  const tags = fact.tags.map((tag) => Object.assign(button(tag, () => showTagged(tag), "tag"), { title: "Show facts with this tag" }));
  const labels = (expiry || tags.length > 0) && element("div", { className: "labels" }, tags, expiry);
  const className = ["fact", isNew && "new", hasExpired && "expired"].filter(Boolean).join(" ");
  const row = element("li", { className }, text, labels, meta(when(fact.learned_at)), element("div", { className: "actions" }, buttons));
  row.onanimationend = row.onanimationcancel = () => row.classList.remove("new");
  return row;
}

async function setPinned(memory, fact, pinned, wayBack = "undo") {
  await memory.write("PATCH", `facts/${encodeURIComponent(fact.id)}`, { pinned });
  memory.lastPin = { [wayBack]: () => setPinned(memory, fact, !pinned, wayBack === "undo" ? "redo" : "undo") };
  toast(`${pinned ? "Pinned, so it goes with every message" : "Unpinned"}: ${shortened(fact.text, 120)}`);
}

function showTagged(tag) {
  offerTags([], `#${tag}`);
  return facts.refresh();
}

async function forget(memory, fact) {
  const { edits } = await memory.write("DELETE", `facts/${encodeURIComponent(fact.id)}`);
  toast(`Forgotten: ${shortened(edits[0].before, 120)}`, () => restore(memory, fact));
}

facts.filterBy(search.form);
on("edited", () => facts.refresh()); // its row did not follow meanwhile
$("new-fact").onkeydown = submitOnEnter;
$("new-fact").oninput = ({ target }) => target.value || $("add").reset(); // its tags and expiry are hidden now
$("add").onsubmit = guarded(async () => {
  const [text, tags, expires] = [$("new-fact").value, splitTags($("new-tags").value), $("new-expiry").value || null];
  if (!text.trim()) return;
  const { status, notes } = await memories.shown.write("POST", "facts", { facts: [text], tags, expires });
  if ($("new-fact").value === text) $("add").reset();
  toast([status === "saved" ? "Saved." : "That is known already.", ...notes].join(" "));
});
$("erase-all").onclick = guarded(() => erase(memories.shown));
