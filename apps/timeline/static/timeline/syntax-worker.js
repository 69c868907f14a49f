/** Finds the tokens of some code. It answers with lengths and kinds alone, so no text comes back to the page. */

import hljs from "./vendor/highlight.js";

/** @param {string} language @param {string} text */
function tokensOf(language, text) {
  /** @type {import("./syntax.js").Token[]} */
  const tokens = [];
  const open = [""];
  const html = hljs.highlight(text, { language, ignoreIllegals: true }).value;
  for (const [, kind, words] of html.matchAll(/<span class="([\w-]+)[^>]*>|<\/span>|([^<]+)/g)) {
    if (words) tokens.push({ length: words.replace(/&[^;]+;/g, "_").length, kind: open.at(-1) ?? "" });
    else if (kind) open.push(kind.startsWith("hljs-") ? kind : "");
    else open.pop();
  }
  return tokens;
}

addEventListener("message", ({ data: { language, text } }) => {
  postMessage("began");
  postMessage(hljs.getLanguage(language) ? tokensOf(language, text) : []);
});
