import { button, guarded, problem } from "./actions.js";
import { $, element, fill } from "./dom.js";

/** A modal dialog. It leaves nothing behind, and `signal` aborts when it closes. */
export class Dialog {
  #closing = new AbortController();
  #body = element("div", { className: "body", tabIndex: 0, role: "group" });
  #buttons = element("div", { className: "buttons" });
  signal = this.#closing.signal;

  constructor(title, ...content) {
    const heading = element("h2", {}, title);
    this.cancel = Object.assign(button("Close", () => this.close(), "quiet"), { autofocus: true });
    this.form = element("form", { onsubmit: (event) => event.preventDefault() }, heading, this.#body, problem(), this.#buttons);
    this.node = element("dialog", { className: "card", ariaLabel: title }, this.form);
    this.#body.ariaLabel = title;
    this.node.onclose = () => {
      this.#closing.abort();
      this.node.remove();
      if (document.activeElement === document.body) $("memory").focus(); // what opened it has gone
    };
    this.#buttons.append(this.cancel);
    this.show(...content);
    document.body.appendChild(this.node).showModal();
  }

  show(...content) {
    fill(this.#body, ...content);
    return this;
  }

  /** Shows `text` until `work` is done. If that fails or the dialog is closed, it gives undefined. */
  async waitFor(text, work, place = this.#body) {
    const [cancelText, report] = [this.cancel.textContent, this.form.querySelector(":scope > .problem")];
    fill(place, element("p", { className: "waiting", role: "status" }, text));
    [this.cancel.textContent, report.textContent] = ["Cancel", ""];
    const result = await work.catch((error) => {
      if (error.name !== "AbortError") report.textContent = error.message;
    });
    this.cancel.textContent = cancelText;
    if (result || report.textContent) fill(place);
    return this.signal.aborted ? undefined : result;
  }

  /** Adds the main button, and returns it. The dialog closes once `action` has gone well. */
  offer(label, action, className = "primary") {
    const confirm = element("button", { className }, label);
    this.cancel.textContent = "Cancel";
    this.form.onsubmit = guarded(async () => {
      confirm.ariaBusy = "true";
      try {
        await action();
      } finally {
        confirm.ariaBusy = null;
      }
      this.close();
    });
    return this.#buttons.appendChild(confirm);
  }

  close() {
    this.node.close();
  }
}
