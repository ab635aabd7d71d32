import { announce, ownPath, request, write } from "./api.js";
import { $, element, guarded, toast } from "./dom.js";

const previewOf = async (what) => (await request("POST", ownPath("erase"), { ...what, dry_run: true })).json();

/** Shows what would go, with a box to tick for each unsure text, and erases exactly what was last shown. */
export async function erase(what) {
  toast("Looking for every trace…");
  let plan = await previewOf(what);
  const [include, going] = [new Set(), element("div", {})];
  const choose = (text) =>
    guarded(async ({ target }) => {
      target.checked ? include.add(text) : include.delete(text);
      const asked = [...include];
      $("confirm-erase").disabled = true;
      const answer = await previewOf({ ...what, include: asked });
      if (JSON.stringify(asked) !== JSON.stringify([...include])) return;
      plan = answer;
      going.replaceChildren(...whatGoes(plan, what.all));
      $("confirm-erase").disabled = false;
    });
  const box = (text) => element("label", {}, element("input", { type: "checkbox", onchange: choose(text) }), text);
  going.append(...whatGoes(plan, what.all));
  $("doomed").replaceChildren(
    going,
    ...section("These may be about it too. Tick those that should go", plan.word_still_in.map(box)),
    ...section("These facts mention it too, and stay", plan.still_mentioned_in),
    ...section("Your own copies of the file stay, and may hold it", plan.backups),
  );
  $("toast").replaceChildren();
  $("confirm-erase").disabled = false;
  const dialog = Object.assign($("confirm"), { returnValue: "" });
  dialog.showModal();
  await new Promise((closed) => (dialog.onclose = closed));
  $("doomed").replaceChildren();
  if (dialog.returnValue !== "erase") return;
  await write("POST", "erase", what.all ? what : { ...what, include: [...include], preview: plan.preview });
  announce("erased");
  toast("Erased.");
}

const whatGoes = (plan, isAll) => [
  ...section(isAll ? "All history and conversations go, and these facts" : "The fact", plan.facts, true),
  ...section("Its earlier versions", plan.earlier_versions),
  ...section("Messages that hold it", plan.messages),
  ...section("Files that go whole", plan.files),
];

function section(title, items, evenIfEmpty = false) {
  if (!items.length && !evenIfEmpty) return [];
  const list = element("ul", {});
  for (const item of items) list.append(element("li", { dir: "auto" }, item));
  return [element("h3", {}, `${title} (${items.length})`), list];
}
