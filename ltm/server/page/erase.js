import { showProblem, toast } from "./actions.js";
import { announce } from "./api.js";
import { Dialog } from "./dialog.js";
import { choice, element, fill, meta, section, words } from "./dom.js";

const FACTS_LISTED = 200;

/** Shows what would go, with a box to tick for each unsure text, and erases exactly what was last shown. Without a fact, all. */
export async function erase(memory, fact) {
  const what = fact ? { fact: fact.id } : { all: true };
  const dialog = new Dialog(what.all ? `Erase all of ${memory.isSpace ? "the space " : "the memory of "}${memory.name}?` : "Erase for good?");
  const preview = (more) => memory.ask("erase", { ...what, ...more, dry_run: true }, dialog.signal);
  let plan = await dialog.waitFor("Looking for every trace…", preview());
  if (!plan) return;
  const [include, going] = [new Set(), element("div", {}, whatGoes(plan, fact))];
  let latest = 0;
  const choose = (text) => async ({ target }) => {
    const number = ++latest;
    target.checked ? include.add(text) : include.delete(text);
    confirm.disabled = true;
    const answer = await preview({ include: [...include] }).catch((error) => dialog.signal.aborted || showProblem(target, error.message));
    if (number !== latest || !answer?.preview) return;
    fill(going, whatGoes((plan = answer), fact));
    showProblem(target);
    confirm.disabled = false;
  };
  const boxes = plan.word_still_in.map((text) => choice({ type: "checkbox", onchange: choose(text) }, words("p", text)));
  dialog.show(
    element("p", {}, what.all ? "All facts, history and conversations go. This cannot be undone." : "This cannot be undone."),
    going,
    section("These may be about it too. Tick those that should go", boxes),
    section("These facts mention it too, and stay", plan.still_mentioned_in),
    section("Your own copies of the file stay, and may hold it", plan.backups),
    plan.notes.map((note) => meta(note)),
  );
  const carryOut = async () => {
    await memory.write("POST", "erase", what.all ? what : { ...what, include: [...include], preview: plan.preview });
    toast("Erased.");
    announce("erased");
    if (!fact) await announce("switched"); // an open edit goes too
  };
  const confirm = dialog.offer("Erase", carryOut, "danger");
}

const whatGoes = (plan, fact) => [
  ...(fact ? section("The fact", plan.facts.length ? plan.facts : [fact.text]) : section("Facts", plan.facts, FACTS_LISTED)),
  ...section("Its earlier versions, and other past facts that give it away", plan.earlier_versions.filter((text) => plan.facts.length || text !== fact.text)),
  ...section("Messages that hold it", plan.messages),
  ...section("Files that go whole", plan.files),
];
