/** Markdown that grows. It builds elements from the parser's tokens, so the text can never bring markup of its own. */

import { h } from "./dom.js";
import { colour } from "./syntax.js";
import MarkdownIt from "./vendor/markdown-it.js";

/** @typedef {ReturnType<typeof parser.parse>[number]} Token */

// A reference could change text far above it, which has been drawn for good by then.
const parser = new MarkdownIt({ linkify: true, breaks: true }).disable("reference");
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

/** A link, if the address is on the web or on this server. @param {unknown} address @param {import("./dom.js").Child[]} children */
export function link(address, ...children) {
  const safe = /^(https?:\/\/|mailto:)/i.test(String(address));
  return safe
    ? h("a", { href: address, target: "_blank", rel: "noreferrer" }, ...children)
    : h("span", "", ...children);
}

/** @param {Token} token */
function code(token) {
  const element = h("pre", "", token.content);
  colour(/\S*/.exec(token.info.trim())?.[0] ?? "", [element]);
  return element;
}

/** @param {Token} token */
function leaf(token) {
  switch (token.type) {
    case "inline":
      return build(token.children ?? []);
    case "code_inline":
      return h("code", "", token.content);
    case "fence":
    case "code_block":
      return code(token);
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "hr":
      return h("hr");
    case "image": // Fetching it would let an agent send data out in the address.
      return link(token.attrGet("src"), token.content || "image");
    default:
      return token.content;
  }
}

/** @param {Token} token */
function container(token) {
  if (token.tag === "a") return link(token.attrGet("href"));
  const level = /^h(\d)$/.exec(token.tag)?.[1];
  const element = document.createElement(level ? `h${Math.min(6, Number(level) + 1)}` : token.tag);
  if (token.attrGet("start")) element.setAttribute("start", String(token.attrGet("start")));
  if (token.attrGet("style")) element.className = String(token.attrGet("style")).replace("text-align:", "align-");
  if (token.tag === "table") element.tabIndex = 0;
  return element;
}

/** @param {Token[]} tokens */
function build(tokens) {
  const root = document.createDocumentFragment();
  /** @type {ParentNode} */
  let parent = root;
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting === 1) parent = parent.appendChild(container(token));
    else if (token.nesting === -1) parent = parent.parentNode ?? root;
    else parent.append(leaf(token));
  }
  return root;
}

/** Returns a function that draws the text so far. It parses only the end, which more text may still change. @param {HTMLElement} element */
export function growingMarkdown(element) {
  let settledLines = 0;
  let settledNodes = 0;
  return (/** @type {string} */ text) => {
    const tokens = parser.parse(
      text
        .split(/\r\n?|\n/)
        .slice(settledLines)
        .join("\n"),
      {},
    );
    // The last block may yet turn out to continue the one before it, as "2" does when ". Two" follows.
    const open = tokens.filter((token) => token.level === 0 && token.nesting >= 0).at(-2);
    const split = open ? tokens.indexOf(open) : 0;
    while (element.childNodes.length > settledNodes) element.lastChild?.remove();
    element.append(build(tokens.slice(0, split)));
    settledNodes = element.childNodes.length;
    settledLines += open?.map?.[0] ?? 0;
    element.append(build(tokens.slice(split)));
  };
}

/** One line of the product's own words, which may have `code` in it. @param {string} text */
export function inline(text) {
  return build(parser.parseInline(text, {}));
}
