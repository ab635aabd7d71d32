import { account, announce, news, read, request, write } from "./api.js";
import { $, element, guarded, linkButton } from "./dom.js";

const TURNS_SENT = 20;
const NEAR_THE_END = 120;
let turns = [];
let session = "";
let replying = null;
let troubleDrawn = "";

export function newChat() {
  replying?.abort();
  turns = [];
  session = `web-${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
  $("messages").replaceChildren();
}

export const isLearning = () => turns.some((turn) => turn.job);

/** What became of each message of this chat, and the messages of any client that could not be learned from. */
export async function showQueue() {
  const open = turns.filter((turn) => turn.job);
  const { jobs } = await read("queue", { limit: 1000 });
  for (const turn of open.filter((each) => each.job)) {
    const job = jobs.find((each) => each.id === turn.job);
    following(() => turn.learned.replaceChildren(...(job ? chips(job) : [])));
    turn.factIds = job?.result?.edits.map((edit) => edit.fact_id) ?? [];
    for (const edit of job?.result?.edits ?? []) if (edit.before) leaveOut(edit.fact_id, turn);
    if (job?.state !== "waiting") turn.job = null;
  }
  const failed = jobs.filter((job) => job.state === "failed");
  if (JSON.stringify(failed) === troubleDrawn) return;
  troubleDrawn = JSON.stringify(failed);
  $("trouble").replaceChildren(...failed.map(trouble));
}

const chip = (label, text, className = "") =>
  element("p", { className: `chip ${className}`, dir: "auto" }, element("b", {}, label), text);

function chips(job) {
  if (job.error) return [chip(job.state === "failed" ? "Not saved" : "Not saved yet", job.error, "error")];
  if (!job.result) return [chip("", "Reading that for things to remember…")];
  const { edits, known, notes, held } = job.result;
  const approve = async ({ target }) => {
    const result = await write("POST", "approve", { held });
    target.parentElement.replaceWith(...chips({ result }));
  };
  const removes = held.every((each) => !each.after);
  const reasons = [...new Set(held.map((each) => each.reason))].join(" ");
  const changes = held.map((each) => (each.after || removes ? described(each) : `remove ${each.before}`)).join(" · ");
  const question = chip(removes ? "Remove these?" : "Make these changes?", `${changes}. ${reasons}`, "error");
  question.append(linkButton(removes ? "Yes, remove" : "Yes, make them", approve));
  return [
    ...edits.map((edit) => chip(!edit.after ? "Removed" : edit.before ? "Updated" : "Saved", described(edit))),
    ...known.map((text) => chip("Known", text)),
    ...notes.map((text) => chip("Note", text)),
    ...(held.length ? [question] : []),
  ];
}

const described = (edit) => [edit.before, edit.after].filter(Boolean).join(" → ");

function trouble(job) {
  return element(
    "div",
    {},
    element("p", {}, element("b", {}, "Not saved: "), `“${job.said.slice(0, 200)}”`),
    element("p", { className: "meta" }, job.error),
    linkButton("Try again", () => write("POST", "queue/retry")),
    linkButton("Discard", () => write("DELETE", `queue/${job.id}`)),
  );
}

/** The model is no longer shown the turn that a removed fact came from. */
function leaveOut(factId, except) {
  turns = turns.filter((turn) => turn === except || !turn.factIds.includes(factId));
}

function following(change) {
  const box = $("scroller");
  const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END;
  change();
  if (wasAtEnd) box.scrollTop = box.scrollHeight;
}

async function send() {
  const said = $("message").value.trim();
  if (!said || replying) return;
  const earlier = turns.slice(-TURNS_SENT).flatMap((turn) => [
    { role: "user", content: turn.said },
    { role: "assistant", content: turn.reply.textContent || "…" },
  ]);
  const body = { user: account.user, stream: true, messages: [...earlier, { role: "user", content: said }] };
  const reply = element("p", { className: "reply", dir: "auto", ariaBusy: "true" });
  const turn = { said, reply, learned: element("div", { className: "learned" }), factIds: [] };
  $("messages").append(element("p", { className: "said", dir: "auto" }, said), reply, turn.learned);
  $("scroller").scrollTop = $("scroller").scrollHeight;
  $("message").value = "";
  setReplying(new AbortController());
  let response;
  try {
    const options = { signal: replying.signal, headers: { "X-LTM-Session": session } };
    response = await request("POST", "chat/completions", body, options);
    turns.push(turn);
    for await (const piece of pieces(response)) following(() => reply.append(piece));
  } catch (error) {
    if (error.name !== "AbortError") reply.after(element("p", { className: "error", role: "alert" }, error.message));
    if (!response && reply.isConnected) $("message").value ||= said;
  }
  Object.assign(reply, { ariaBusy: "false", hidden: !reply.textContent });
  turn.job = response?.headers.get("X-LTM-Job");
  const notice = response?.headers.get("X-LTM-Notice");
  if (notice && !reply.textContent.includes(notice)) following(() => turn.learned.append(chip("Note", notice)));
  setReplying(null);
  announce("changed");
}

function setReplying(controller) {
  replying = controller;
  [$("submit").hidden, $("stop").hidden] = [Boolean(controller), !controller];
}

async function* pieces(response) {
  if (!response.headers.get("Content-Type")?.includes("event-stream")) {
    yield (await response.json()).choices[0].message.content ?? "";
    return;
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => /^data: *\{/.test(each))) {
      const chunk = JSON.parse(line.slice("data:".length));
      if (chunk.error) throw new Error(chunk.error.message ?? chunk.error);
      if (chunk.choices?.[0]?.delta?.content) yield chunk.choices[0].delta.content;
    }
  }
}

news.addEventListener("removed", ({ detail }) => leaveOut(detail.id));
news.addEventListener("erased", newChat);
$("composer").onsubmit = guarded(send);
$("message").onkeydown = (event) => {
  if (event.key === "Escape") replying?.abort();
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
};
$("stop").onclick = () => {
  replying?.abort();
  $("message").focus();
};
$("new-chat").onclick = () => {
  newChat();
  $("message").focus();
};
