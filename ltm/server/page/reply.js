// Asks for one reply, and shows it as it arrives.

import { announce, memories } from "./api.js";
import { following } from "./transcript.js";

export class Reply {
  #connection = new AbortController();
  #isStopped = false;
  #heard = null;

  constructor(turn) {
    this.turn = turn;
  }

  /** It hangs up only once the server has said what it did with the message, so that the page can tell. */
  stop() {
    this.#isStopped = true;
    if (this.#heard) this.#connection.abort();
  }

  /** Throws only if the server did not take the message. */
  async fetch(body) {
    const { turn } = this;
    let ending = ["The connection broke before the reply was complete.", "error"];
    turn.setBusy(true);
    try {
      for await (const event of lines(await memories.own.request("POST", "chat", body, this.#connection.signal))) {
        following(() => this.#take(event, body));
        if (event.done) ending = [event.error ?? "", "error"];
        if (this.#isStopped) this.stop();
      }
    } catch (error) {
      if (!this.#heard) ending = [error.message, "error"];
      if (!this.#heard && !body.again) throw error;
    }
    if (this.#connection.signal.aborted) ending = [body.again ? "Stopped." : `Stopped. ${this.#fate()}`];
    following(() => {
      turn.setStatus(...ending);
      turn.setBusy(false);
    });
  }

  #take({ heard, recalled, reply }, { again, incognito }) {
    const { turn } = this;
    if (heard) this.#heard = heard;
    if (heard && !again) {
      Object.assign(turn.said, { id: heard.id, at: heard.at, kept: heard.kept });
      turn.jobId = heard.job;
      turn.setNotes(incognito ? ["Incognito: not saved."] : heard.notes);
      announce("changed");
    }
    if (recalled) turn.setRecalled(recalled);
    const line = { id: this.#heard.reply_id, speaker: "assistant", at: this.#heard.at, kept: turn.said.kept };
    if (reply?.text) turn.setReply({ ...line, text: reply.text }, reply.tree);
  }

  #fate() {
    const { said, jobId } = this.turn;
    if (said.kept) return "Your message stays in this conversation, and is still learned from.";
    return jobId ? "Your message is still learned from." : "Nothing of your message was saved.";
  }
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}
