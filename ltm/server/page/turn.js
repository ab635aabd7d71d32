import { button, speak } from "./actions.js";
import { announce } from "./api.js";
import { $, counted, element, fill, meta, when, words } from "./dom.js";
import { copy, rendered } from "./markdown.js";
import { chip, outcomeOf } from "./queue.js";

/** A message and its reply, with what was recalled for it and what was learned from it. */
export class Turn {
  /** Each is a line as the server takes it: `id`, `speaker`, `text`, `at` and `kept`. */
  said = null;
  replies = [];
  /** The id of its job in the queue, and that job as it was last seen. */
  jobId = null;
  job = null;
  #reply = element("div", { className: "reply" });
  #status = element("p", { className: "status" });
  #recalled = element("div", {});
  #notes = element("div", { className: "learned" });
  #learned = element("div", { className: "learned" });
  #tools = element("div", { className: "tools" });

  /** A conversation from elsewhere may open with a reply, and may have other speakers. */
  constructor(said) {
    this.said = said;
    const name = said?.speaker === "user" ? element("span", { className: "unseen" }, "You said:") : said && meta(said.speaker);
    const text = () => this.replies.map((each) => each.text).join("\n\n");
    fill(this.#tools, button("Copy", () => copy(text()), "link copy"), said?.speaker === "user" && button("Retry", () => announce("retry", this), "link retry"));
    this.node = element("article", { className: "turn" }, name, said && words("p", said.text, "said"));
    this.node.append(element("span", { className: "unseen" }, "Reply:"), this.#reply, this.#status, this.#tools, this.#recalled, this.#notes, this.#learned);
  }

  get lines() {
    return [this.said, ...this.replies].filter(Boolean);
  }

  addReply(line, tree) {
    this.replies.push(line);
    this.#reply.append(...rendered(tree));
    this.setStatus("");
  }

  clearReply() {
    this.replies = [];
    fill(this.#reply);
  }

  /** Blocks that have not changed stay, so that they can be selected and copied while the rest arrives. */
  setReply(line, tree) {
    this.replies = [line];
    const [old, blocks] = [[...this.#reply.childNodes], rendered(tree)];
    const differing = blocks.findIndex((block, place) => !block.isEqualNode(old[place] ?? null));
    const same = differing < 0 ? blocks.length : differing;
    old.slice(same).forEach((block) => block.remove());
    this.#reply.append(...blocks.slice(same));
    this.setStatus("");
  }

  setBusy(isBusy) {
    if (this.#tools.contains(document.activeElement)) $("message").focus();
    this.node.ariaBusy = String(isBusy);
    if (isBusy) this.setStatus("Thinking…", "waiting");
    else speak(`${this.#reply.innerText} ${this.#status.textContent} ${this.#notes.innerText}`);
  }

  setStatus(text, className = "") {
    Object.assign(this.#status, { textContent: text, className: `status ${className}` });
  }

  setNotes(notes) {
    fill(this.#notes, notes.map((note) => chip("", note)));
  }

  setRecalled({ facts, messages }) {
    const counts = [facts.length && counted(facts.length, "fact"), messages.length && counted(messages.length, "earlier message")];
    const rows = [
      ...facts.map((fact) => element("li", {}, words("p", fact.text), fact.space && meta(`In the space ${fact.space}`))),
      ...messages.map((each) => element("li", {}, words("q", each.text), meta(each.speaker === "user" ? "You" : each.speaker, when(each.at)))),
    ];
    const summary = element("summary", {}, `Recalled ${counts.filter(Boolean).join(" and ")}`);
    const list = element("ul", { className: "items" }, rows);
    fill(this.#recalled, rows.length ? element("details", { className: "recalled" }, summary, list) : meta("Nothing was recalled."));
  }

  /** After an erasure, which cannot look into a message that was never kept. */
  dropRecalled() {
    fill(this.#recalled);
    if (this.said?.kept === false) fill(this.#recalled, meta("Since something was erased, the model is no longer shown this."));
  }

  /** Without a job, it has been discarded, or is too old to be in the queue. */
  setJob(job = null) {
    if (JSON.stringify(job) === JSON.stringify(this.job)) return;
    const wasOpen = this.job && (this.job.state !== "done" || this.job.result.held.length > 0);
    if (this.#learned.contains(document.activeElement)) $("message").focus();
    fill(this.#learned, job ? outcomeOf(job) : wasOpen && meta("It was taken out of the queue."));
    this.job = job;
    if (wasOpen) speak(this.#learned.innerText);
  }
}
