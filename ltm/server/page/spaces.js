// Chooses whether the side panel shows the user's own memory or a space.

import { guarded, toast } from "./actions.js";
import { Memory, account, announce, get, memories } from "./api.js";
import { Dialog } from "./dialog.js";
import { $, element, fill, labelled } from "./dom.js";
import { limited } from "./limits.js";
import { keep } from "./tab.js";

const picker = $("space");

export async function offerSpaces(chosen = picker.value) {
  const all = account.admin ? (await get("spaces")).spaces.map((space) => space.name) : [];
  const names = [...new Set([...Object.keys(account.spaces), ...all])].sort();
  const label = (name) => `Space: ${name}${mayWrite(name) ? "" : " (read only)"}`;
  if (String(["", ...names]) !== String([...picker.options].map((option) => option.value)) || !picker.length) {
    fill(picker, new Option("Own memory", ""), names.map((name) => new Option(label(name), name)));
  }
  picker.value = names.includes(chosen) ? chosen : "";
  picker.hidden = !names.length;
  if (picker.value !== (memories.shown.isSpace ? memories.shown.name : "")) await showChosen();
}

const mayWrite = (name) => !account.incognito && (account.admin || account.spaces[name] === "write");
const spaceNamed = (name) => new Memory("spaces", name, mayWrite(name));

function showChosen() {
  memories.shown = picker.value ? spaceNamed(picker.value) : memories.own;
  document.body.classList.toggle("read-only", !memories.shown.mayWrite);
  $("add-fact").textContent = picker.value ? "Share" : "Add";
  keep({ space: picker.value });
  toast("");
  return announce("switched");
}

export function startSpace() {
  const name = limited(element("input", { required: true, autocomplete: "off" }), "name");
  const fact = limited(element("textarea", { required: true, dir: "auto" }), "fact");
  const about = element("p", {}, "A space holds facts that several users share. It starts with its first fact.");
  new Dialog("New space", about, labelled("Name", name), labelled("First fact", fact)).offer("Create", async () => {
    await spaceNamed(name.value.trim()).write("POST", "facts", { facts: [fact.value] });
    await offerSpaces(name.value.trim());
  });
  name.focus();
}

picker.onchange = guarded(() => {
  if (!document.querySelector(".editing")) return showChosen();
  picker.value = memories.shown.isSpace ? memories.shown.name : "";
  toast("First save or cancel the fact that you are editing.");
});
