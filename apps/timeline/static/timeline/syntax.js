/**
 * Colours code that is already on the page. A worker finds the tokens, as some text makes a grammar take minutes. It
 * starts when code is first drawn.
 */

import { h } from "./dom.js";

/** @typedef {{length: number, kind: string}} Token */
/** @typedef {{language: string, text: string, lines: (HTMLElement | string)[]}} Job */

const MOST_CHARACTERS = 100_000;
const PATIENCE_MS = 5000;
const ADDRESS = new URL("syntax-worker.js", import.meta.url).href;
// It ignores what it is given, so nothing but the worker can be loaded with it.
const policy = Reflect.get(window, "trustedTypes")?.createPolicy("syntax-worker", { createScriptURL: () => ADDRESS });

/** @type {Job[]} */
let waiting = [];
/** Code that is still growing is drawn again and again, and would flicker without these. @type {{language: string, text: string, tokens: Token[]}[]} */
let recent = [];
/** @type {Set<string>} */
const tooSlow = new Set();
/** @type {Worker | undefined} */
let worker;
let busy = false;

/**
 * @param {string} name A language, or a file's path.
 * @param {Job["lines"]} lines Read as one text, with a line end between them. A string is there only as context.
 */
export function colour(name, lines) {
  const language = name.split(/[./]/).at(-1)?.toLowerCase();
  if (!language) return;
  const whole = lines.map((line) => (typeof line === "string" ? line : line.textContent)).join("\n");
  const text = whole.slice(0, MOST_CHARACTERS);
  const known = recent.find((each) => each.language === language && text.startsWith(each.text.trimEnd()));
  if (known) paint(lines, known.tokens);
  if (known?.text === text) return;
  waiting.push({ language, text, lines });
  // By then the caller has put the lines on the page.
  if (!busy) setTimeout(work);
  busy = true;
}

/** Newest first, since a page opens at its end. */
async function work() {
  waiting = waiting.filter(({ lines }) => lines.some((line) => typeof line !== "string" && line.isConnected));
  const job = waiting.pop();
  busy = Boolean(job);
  if (!job) return;
  const tokens = tooSlow.has(job.language) ? null : await ask(job);
  if (tokens) {
    recent = [{ language: job.language, text: job.text, tokens }, ...recent.slice(0, 3)];
    paint(job.lines, tokens);
  }
  setTimeout(work);
}

/** @param {Job} job @returns {Promise<Token[] | null>} */
function ask({ language, text }) {
  worker ??= new Worker(policy?.createScriptURL("") ?? ADDRESS, { type: "module" });
  const asked = worker;
  return new Promise((resolve) => {
    let timer = 0;
    const giveUp = () => {
      clearTimeout(timer);
      if (timer) tooSlow.add(language);
      asked.terminate();
      worker = undefined;
      resolve(null);
    };
    asked.onerror = giveUp;
    asked.onmessage = ({ data }) => {
      clearTimeout(timer);
      if (data === "began") timer = setTimeout(giveUp, PATIENCE_MS);
      else resolve(data);
    };
    asked.postMessage({ language, text });
  });
}

/** @param {Job["lines"]} lines @param {Token[]} tokens */
function paint(lines, tokens) {
  let [index, used] = [0, 0];

  /** Takes the next stretch of the text off the tokens. @param {string} text */
  function take(text) {
    const drawn = document.createDocumentFragment();
    for (let from = 0; from < text.length; ) {
      const { length, kind } = tokens[index] ?? { length: Infinity, kind: "" };
      const part = text.slice(from, from + length - used);
      drawn.append(kind ? h("span", kind, part) : part);
      from += part.length;
      used += part.length;
      if (used === length) [index, used] = [index + 1, 0];
    }
    return drawn;
  }

  for (const line of lines) {
    if (index >= tokens.length) return;
    if (typeof line === "string") take(line);
    else {
      for (const old of line.querySelectorAll("span")) old.replaceWith(old.textContent);
      line.normalize();
      // A diff's line may have a mark in it, which stays.
      for (const node of [...line.childNodes]) (node.firstChild ?? node).replaceWith(take(node.textContent ?? ""));
    }
    take("\n");
  }
}
