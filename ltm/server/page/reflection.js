// Has the model look for what to tidy, and makes the changes that the user leaves ticked.

import { guarded, toast } from "./actions.js";
import { memories } from "./api.js";
import { added, removed } from "./changes.js";
import { Dialog } from "./dialog.js";
import { $, choice, element, meta, section, words } from "./dom.js";

const REASONS = {
  duplicate: "Said twice",
  split: "Several facts in one",
  outdated: "Out of date",
  "past plan": "A plan whose day is past",
  interest: "A subject that you keep coming back to",
};

async function reflect(memory) {
  const dialog = new Dialog("Reflect");
  const waiting = "Looking for duplicates and for what is out of date. A large memory takes many minutes.";
  const plan = await dialog.waitFor(waiting, memory.ask("reflect", undefined, dialog.signal));
  if (!plan) return;
  const choices = new Map();
  const offered = (revision, properties, ...label) => {
    const made = choice(properties, ...label);
    choices.set(made.control, revision);
    return made;
  };
  const revisions = plan.revisions.map((each) => offered(each, { type: "checkbox", checked: true }, ...described(each)));
  const questions = plan.questions.map((pair, number) => {
    const radio = { type: "radio", name: `question-${number}` };
    const holds = (text) => ({ reason: "outdated", before: pair.filter((other) => other !== text), because_of: [text] });
    const answers = pair.map((text) => offered(holds(text), radio, words("p", text)));
    const legend = element("legend", {}, "These contradict each other. Which holds?");
    return element("fieldset", {}, legend, answers, choice({ ...radio, checked: true }, "Keep both"));
  });
  const opening = choices.size ? "Nothing has changed yet. Untick what should stay as it is." : "There is nothing to tidy.";
  dialog.show(element("p", { role: "status" }, opening), revisions, questions, section("Left as it is", plan.notes));
  if (!choices.size) return;
  dialog.offer("Apply", async () => {
    const chosen = [...choices].filter(([box]) => box.checked).map(([, revision]) => revision);
    const { edits, notes } = await memory.write("POST", "approve", { revisions: chosen });
    toast([edits.length ? "Tidied. Undo takes it all back." : "Nothing was changed.", ...notes].join(" "));
  });
}

const described = ({ reason, before, after, because_of }) => [
  meta(REASONS[reason]),
  ...before.map(removed),
  ...after.map(added),
  ...because_of.map((text) => words("p", `Stays: ${text}`, "kept")),
];

$("reflect").onclick = guarded(() => reflect(memories.shown));
