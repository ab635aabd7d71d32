import { guarded, showProblem } from "./actions.js";
import { checkLimit } from "./limits.js";

const MOST_IN_A_PAGE = 10000;
const TYPING_MILLISECONDS = 200;

/** A paged list that follows the server. A row is redrawn only if it has changed, and never while it is being edited. */
export class List {
  #rows = new Map();
  #latest = 0;
  #wanted;

  /**
   * `root` holds the list, an `.empty` text and a `.more` button. `load` takes `limit` and `cursor`, and gives a page
   * with `items` and `next`. `draw` makes an item's row, and is told whether it has just arrived.
   */
  constructor(root, { size, load, key = (item) => item.id, draw, onDrawn = () => {} }) {
    Object.assign(this, { root, size, load, key, draw, onDrawn, list: root.querySelector("ul, ol") });
    this.#wanted = size;
    root.querySelector(".more").onclick = guarded(async () => {
      const shown = this.list.children.length;
      this.#wanted *= 2;
      await this.refresh();
      this.list.children[shown]?.focus();
    });
  }

  /** Has the list follow the fields of a search form. */
  filterBy(form) {
    let typing;
    const search = async () => {
      if (![...form.querySelectorAll("[data-limit]")].every(checkLimit)) return;
      this.#wanted = this.size;
      this.root.ariaBusy = "true"; // the first search of a large memory has to index it
      await this.refresh().catch((error) => {
        [this.root.ariaBusy, this.revision] = [null, null];
        showProblem(form, error.message);
      });
    };
    form.onsubmit = (event) => event.preventDefault();
    form.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(search, TYPING_MILLISECONDS);
    };
  }

  clear() {
    this.#latest++;
    this.#rows.clear();
    this.list.replaceChildren();
    [this.#wanted, this.revision] = [this.size, null];
  }

  /** Reads it again if it can be seen and memory has changed. */
  async follow(revision) {
    if (revision === this.revision || !this.root.checkVisibility()) return;
    if (await this.refresh(Boolean(this.revision))) this.revision = revision;
  }

  /** Returns false if a later request has overtaken it. */
  async refresh(marksNew = false) {
    const number = ++this.#latest;
    let [items, page] = [[], {}];
    do {
      page = await this.load({ limit: Math.min(this.#wanted - items.length, MOST_IN_A_PAGE), cursor: page.next });
      if (number !== this.#latest) return false;
      items = items.concat(page.items);
    } while (page.next && items.length < this.#wanted);
    this.#redraw(items, marksNew);
    this.root.querySelector(".more").hidden = !page.next;
    this.root.querySelector(".empty").hidden = items.length > 0;
    this.root.ariaBusy = null;
    this.onDrawn(page);
    return true;
  }

  #redraw(items, marksNew) {
    const [old, keys, focused] = [this.#rows, new Set(items.map(this.key)), document.activeElement];
    const place = [...this.list.children].findIndex((row) => row.contains(focused));
    const [focusedKey, focusedRow] = [...old].find(([, { node }]) => node.contains(focused)) ?? [];
    const isEdited = (row) => row.node.matches(".editing");
    this.#rows = new Map([...old].filter(([key, row]) => isEdited(row) && !keys.has(key)));
    for (const item of items) {
      const [row, state] = [old.get(this.key(item)), JSON.stringify(item)];
      const isKept = row && (row.state === state || isEdited(row));
      this.#rows.set(this.key(item), isKept ? row : { state, node: this.draw(item, marksNew) });
    }
    for (const [key, row] of old) if (this.#rows.get(key) !== row) row.node.remove();
    let next = this.list.firstElementChild;
    for (const { node } of this.#rows.values()) {
      node.tabIndex = -1;
      if (node === next) next = next.nextElementSibling;
      else this.list.insertBefore(node, next);
    }
    if (!focusedRow || document.activeElement === focused) return;
    // Not another row's button, or pressing a key twice would act on two rows.
    const heir = this.#rows.get(focusedKey)?.node;
    const twin = [...(heir?.querySelectorAll("button") ?? [])].find((each) => nameOf(each) === nameOf(focused));
    const neighbour = this.list.children[Math.min(place, this.list.children.length - 1)];
    (focused.isConnected ? focused : (twin ?? heir ?? neighbour ?? this.root)).focus();
  }
}

const nameOf = (button) => button.ariaLabel ?? button.textContent;
