// Builds a reply from the tree that the server parsed. Only these elements are made, and none of them loads anything.

import { button, toast } from "./actions.js";
import { element } from "./dom.js";

const TAGS = new Set("p em strong s code ul ol li blockquote hr table thead tbody tr th td".split(" "));

export const rendered = (tree) => tree.map((node) => (typeof node === "string" ? node : built(node)));

function built({ tag, children, href, start, style, language }) {
  if (tag === "pre") return codeBlock(children[0], language);
  if (tag === "a") return link(href, rendered(children));
  // Below the page's own headings, so that a reply cannot pass for a part of the page.
  if (/^h[1-6]$/.test(tag)) return element(tag < "h3" ? "h3" : "h4", { dir: "auto" }, rendered(children));
  const made = element(TAGS.has(tag) ? tag : "span", start === undefined ? {} : { start }, rendered(children));
  if (style) made.style.textAlign = style.split(":")[1];
  if (["p", "ul", "ol"].includes(tag)) made.dir = "auto";
  return tag === "table" ? element("div", { className: "wide", tabIndex: 0, role: "group", ariaLabel: "Table" }, made) : made;
}

/** With its site in plain sight, since a link's words can claim anything. */
function link(href, children) {
  const url = URL.parse(href);
  if (!["http:", "https:", "mailto:"].includes(url?.protocol)) return element("span", {}, children);
  const made = element("a", { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" }, children);
  return made.textContent === href ? made : element("span", {}, made, ` (${url.host || url.pathname})`);
}

function codeBlock(code, language) {
  const copier = Object.assign(button("Copy", () => copy(code)), { ariaLabel: "Copy code" });
  const bar = element("div", { className: "meta" }, element("span", {}, language), copier);
  return element("div", { className: "code" }, bar, element("pre", { tabIndex: 0 }, element("code", {}, code)));
}

export async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Over plain HTTP from another machine, browsers offer only the old way.
    const put = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    addEventListener("copy", put, { once: true });
    document.execCommand("copy");
  }
  toast("Copied.");
}
