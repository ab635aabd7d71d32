// Edits one fact in its row. What was changed elsewhere meanwhile is never overwritten unseen.

import { button, guarded, problem, toast } from "./actions.js";
import { announce } from "./api.js";
import { diff } from "./changes.js";
import { element, fill, labelled, meta, submitOnEnter } from "./dom.js";
import { limited } from "./limits.js";

// As one line of CSV, since a tag may hold a comma.
const joinTags = (tags) => tags.map((tag) => (/[",]/.test(tag) ? `"${tag.replaceAll('"', '""')}"` : tag)).join(", ");

export function splitTags(line) {
  const cells = [...line.matchAll(/\s*"((?:[^"]|"")*)"\s*(?=,|$)|[^,]+/g)];
  return cells.map(([plain, quoted]) => (quoted?.replaceAll('""', '"') ?? plain).trim()).filter(Boolean);
}

export function edit(row, memory, fact) {
  const [shown, path] = [[...row.children], `facts/${encodeURIComponent(fact.id)}`];
  const text = limited(element("textarea", { value: fact.text, ariaLabel: "Fact", required: true, dir: "auto" }), "fact");
  const tags = element("input", { value: joinTags(fact.tags), placeholder: "work, travel", autocomplete: "off" });
  const expiry = element("input", { type: "date", value: fact.expires ?? "", max: "9999-12-31" });
  const typed = () => ({ text: text.value, tags: splitTags(tags.value), expires: expiry.value || null });
  const [untouched, conflict] = [typed(), element("div", { className: "notice", role: "alert", tabIndex: -1, hidden: true })];
  const [cancel, submit] = [button("Cancel", close, "quiet"), element("button", { className: "primary" }, "Save")];
  let seen = fact;

  async function close() {
    row.classList.remove("editing");
    fill(row, shown);
    row.querySelector("[aria-label=Edit]").focus();
    await announce("edited");
  }

  async function save() {
    const changes = Object.entries(typed()).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(untouched[name]));
    const was = seen && Object.fromEntries(["text", ...changes.map(([name]) => name)].map((name) => [name, seen[name]]));
    let result;
    try {
      if (!seen) result = await memory.write("POST", "facts", { facts: [text.value], tags: typed().tags, expires: typed().expires });
      else if (changes.length) result = await memory.write("PATCH", path, { ...Object.fromEntries(changes), was });
    } catch (error) {
      if (!seen || ![404, 409].includes(error.status)) throw error;
      return showConflict(error.status === 409 ? await memory.read(path) : null);
    }
    await close();
    const isMerged = result?.edits.some((each) => !each.after);
    if (isMerged || result?.notes.length) toast([isMerged && "Another fact said that already, so the two are now one.", ...result.notes].filter(Boolean).join(" "));
  }

  function showConflict(now) {
    seen = now;
    const described = (labels) => diff({ before: labels.text, after: labels.text, labels });
    const mine = { ...typed(), text: text.value === untouched.text ? now?.text : text.value };
    const both = now && [meta("It now says"), ...described(now), meta("Yours says"), ...described(mine)];
    fill(conflict, element("b", {}, `This fact was ${now ? "changed" : "removed"} elsewhere while you edited it.`), both);
    [cancel.textContent, submit.textContent] = now ? ["Keep that one", "Save mine"] : ["Discard mine", "Save as a new fact"];
    conflict.hidden = false;
    conflict.focus();
  }

  const labels = element("div", { className: "pair" }, labelled("Tags", tags), labelled("Holds until", expiry));
  const buttons = element("div", { className: "buttons" }, cancel, submit);
  const form = element("form", { onsubmit: guarded(save) }, text, labels, conflict, problem(), buttons);
  text.onkeydown = submitOnEnter;
  form.onkeydown = (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    event.preventDefault();
    close();
  };
  row.classList.add("editing");
  fill(row, form);
  text.focus();
}
