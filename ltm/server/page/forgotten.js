// The facts that are out of memory but not erased.

import { button, toast } from "./actions.js";
import { memories } from "./api.js";
import { $, element, meta, shortened, when, words } from "./dom.js";
import { erase } from "./erase.js";
import { showHistory } from "./history.js";
import { List } from "./list.js";

export const forgotten = new List($("forgotten-list"), {
  size: 100,
  draw,
  async load(paging) {
    const page = await memories.shown.read("forgotten", { ...paging, q: $("forgotten-search").value.trim() });
    return { ...page, items: page.facts };
  },
});

function draw(fact) {
  const [memory, text] = [memories.shown, Object.assign(words("p", fact.text), { id: `forgotten-${fact.id}` })];
  const buttons = [
    button("Restore", () => restore(memory, fact), "link writes"),
    button("History", () => showHistory(memory, fact)),
    button("Erase", () => erase(memory, fact), "link risky writes"),
  ];
  for (const each of buttons) each.setAttribute("aria-describedby", text.id);
  return element("li", { className: "fact" }, text, meta(when(fact.forgotten_at)), element("div", { className: "actions" }, buttons));
}

export async function restore(memory, fact) {
  const { edits, known, notes } = await memory.write("POST", `facts/${encodeURIComponent(fact.id)}/restore`);
  toast([`Back in memory: ${shortened(edits[0]?.after ?? known[0], 120)}`, ...notes].join(" "));
}

forgotten.filterBy($("forgotten-search").form);
