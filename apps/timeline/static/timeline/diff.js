/** A unified diff, with line numbers, syntax colours, and the changed part of each changed line marked. */

import { h } from "./dom.js";
import { colour } from "./syntax.js";

/** @typedef {{type: "added" | "removed" | "same" | "hunk", number: number | "", text: string}} Line */

const LINES_COLOURED = 2000;

/** @param {string} diff */
export function readDiff(diff) {
  /** @type {Line[]} */
  const lines = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const line of diff.replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push({ type: "hunk", number: "", text: line });
    } else if (line.startsWith("diff ")) inHunk = false;
    else if (!inHunk || line[0] === "\\") continue;
    else if (line[0] === "+") lines.push({ type: "added", number: after++, text });
    else if (line[0] === "-") lines.push({ type: "removed", number: before++, text });
    else {
      before++;
      lines.push({ type: "same", number: after++, text });
    }
  }
  return lines;
}

/** @param {string} text @param {string} other The line that it replaces, or that replaces it. */
function withChangeMarked(text, other) {
  const [own, theirs] = [text.split(/\b/), other.split(/\b/)];
  const most = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === theirs[start]) start++;
  while (start + end < most && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const [head, tail] = [own.slice(0, start).join(""), own.slice(own.length - end).join("")];
  const middle = text.slice(head.length, text.length - tail.length);
  return middle && (head + tail).trim() ? [head, h("mark", "", middle), tail] : [text];
}

/** The other half of a change of exactly one line. @param {Line[]} lines @param {number} index */
function partner(lines, index) {
  const first = lines[index]?.type === "added" ? index - 1 : index;
  const [above, removed, added, below] = [-1, 0, 1, 2].map((offset) => lines[first + offset]?.type);
  const alone = removed === "removed" && added === "added" && above !== "removed" && below !== "added";
  return alone ? lines[first === index ? index + 1 : first] : undefined;
}

/**
 * Each side of each hunk is coloured as a text of its own, so that a string which spans lines is seen whole.
 * @param {string} path @param {(Line & {code: HTMLElement})[]} lines
 */
function colourHunks(path, lines) {
  const starts = lines.flatMap(({ type }, index) => (type === "hunk" ? [index] : []));
  starts.forEach((start, number) => {
    const hunk = lines.slice(start + 1, starts[number + 1]);
    const before = hunk.flatMap(({ type, text, code }) => (type === "added" ? [] : [type === "same" ? text : code]));
    const after = hunk.flatMap(({ type, code }) => (type === "removed" ? [] : [code]));
    colour(path, before);
    colour(path, after);
  });
}

/** @param {string} path @param {Line[]} lines */
export function drawDiff(path, lines) {
  const drawn = lines.map((line, index) => {
    const other = partner(lines, index);
    return { ...line, code: h("code", "", ...(other ? withChangeMarked(line.text, other.text) : [line.text])) };
  });
  colourHunks(path, drawn.slice(0, LINES_COLOURED));
  return h(
    "div",
    "diff",
    ...drawn.map(({ type, number, code }) => h("div", { class: type, "data-line": number }, code)),
  );
}
