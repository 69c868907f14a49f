/** The cards that fold: reasoning, tool calls and diffs. A folded one draws nothing but its summary. */

import { terminalText } from "./ansi.js";
import { api } from "./api.js";
import { drawDiff, readDiff } from "./diff.js";
import { fill, h, icon } from "./dom.js";
import { duration, mark, size } from "./format.js";
import { growingMarkdown } from "./markdown.js";
import { outputOf } from "./transcript.js";

/** @typedef {import("./cards.js").Maker} Maker */
/** @typedef {import("./dom.js").Child} Child */

const SHORT_DIFF = 40;
const LINES_DRAWN = 5000;
const PATCH_BYTES = 2 * 2 ** 20;

/**
 * @param {object} parts
 * @param {() => Child[]} parts.summary
 * @param {(body: HTMLElement) => unknown} parts.body
 * @param {() => boolean} [parts.open] Obeyed until the reader has folded or unfolded it.
 */
export function step({ summary, body, open = () => false }) {
  const [head, inside] = [h("summary"), h("div", "body")];
  const element = h("details", "step", head, inside);
  let chosen = false;
  let said = "";
  head.addEventListener("click", () => {
    chosen = true;
    if (!element.open) body(inside);
  });
  function update() {
    // Left alone while it says the same, or a click that began on it would be lost.
    const next = h("div", "", icon("chevron"), ...summary());
    if (next.outerHTML !== said) {
      said = next.outerHTML;
      fill(head, ...next.childNodes);
    }
    if (!chosen) element.open = open();
    if (element.open) body(inside);
    else fill(inside);
  }
  return { element, update };
}

/** @type {Maker} */
export function thought(block) {
  const prose = h("div", "prose");
  const draw = growingMarkdown(prose);
  const gist = () => block.text.trimStart().slice(0, 200).split("\n")[0]?.replaceAll("**", "");
  const card = step({
    summary: () => [h("b", "", "Reasoning"), h("span", "title", gist())],
    body: (body) => {
      draw(block.text);
      if (!body.firstChild) body.append(prose);
    },
  });
  card.element.classList.add("thought");
  return card;
}

/** @type {Maker} */
export function tool(block, run) {
  const { data } = block;
  const [above, text] = [h("div"), h("pre")];
  const terminal = h("div", { class: "terminal", tabindex: "0" }, text);
  const whole = `/runs/${run.id}/output?${new URLSearchParams({ tool: data.tool_id })}`;
  return step({
    open: () => Boolean(block.text) && (data.status !== "completed" || data.tool_id === "shell"),
    summary: () => [
      mark(data.status ?? "running"),
      // The shell engine's one call is the prompt, which is just above.
      data.tool_id === "shell"
        ? h("span", "title", "Output")
        : h("span", data.kind === "execute" ? "title code" : "title", data.title || "Tool call"),
      h("span", "visually-hidden", data.status ?? "running"),
      Number.isInteger(data.exit_code) && h("span", data.exit_code ? "badge failed" : "took", `exit ${data.exit_code}`),
      block.endedAt &&
        data.title &&
        Date.parse(block.endedAt) - Date.parse(block.at) >= 100 &&
        h("span", "took", duration(block.at, block.endedAt)),
    ],
    body(body) {
      const output = outputOf(block);
      if (output.cut !== Boolean(above.querySelector("a")) || !body.firstChild) {
        const long = data.tool_id !== "shell" && /\n|.{60}/.test(data.title ?? "");
        const cut =
          output.cut && h("p", "note", "This is the end of the output.", h("a", { href: whole }, "Download all"));
        fill(body, fill(above, long && h("pre", { class: "whole-title", tabindex: "0" }, data.title), cut), terminal);
      }
      fill(text, output.text ? terminalText(output.text) : h("span", "dim", "No output"));
    },
  });
}

/** @param {number} added @param {number} removed */
function tally(added, removed) {
  return [h("span", "code green", `+${added}`), h("span", "code red", `−${removed}`)];
}

/** @param {string} path @param {string} diff @param {boolean} mayOpen */
function diffStep(path, diff, mayOpen) {
  const lines = readDiff(diff);
  const count = (/** @type {string} */ type) => lines.filter((line) => line.type === type).length;
  const rest = lines.length - LINES_DRAWN;
  const remark = rest > 0 ? `${rest} more lines are not shown.` : lines.length === 0 && "No lines of text changed.";
  return step({
    open: () => mayOpen && lines.length > 0 && lines.length <= SHORT_DIFF,
    summary: () => [icon("file"), h("span", "title code", path), ...tally(count("added"), count("removed"))],
    body: (body) => fill(body, drawDiff(path, lines.slice(0, LINES_DRAWN)), remark && h("p", "note", remark)),
  });
}

/** @type {Maker} */
export function fileChange({ data }) {
  return diffStep(String(data.path).replace(/^\/workspace\//, ""), data.diff ?? "", true);
}

/** @param {string} text A patch from `git diff`, which may begin with a comment on the files left out. */
export function filesOf(text) {
  return text.split(/^(?=diff --git )/m).map((part, index) => {
    if (part.startsWith("# ")) return h("p", "note", part.slice(2));
    const card = diffStep(/^diff --git .* "?b\/(.*?)"?$/m.exec(part)?.[1] ?? "", part, index < 20);
    card.update();
    return card.element;
  });
}

/** All that a run changed in its repositories. @type {Maker} */
export function patch({ data }, run) {
  if (!data.files) return { element: h("p", "note", icon("file"), "No files changed"), update() {} };
  const path = `/runs/${run.id}/diff`;
  const download = h(
    "a",
    { href: `/api/v1${path}`, download: `${run.id}.patch` },
    `Download the patch (${size(data.bytes)})`,
  );
  return step({
    summary: () => [
      icon("file"),
      h("b", "title", `${data.files} ${data.files === 1 ? "file" : "files"} changed`),
      ...tally(data.additions, data.deletions),
    ],
    async body(body) {
      fill(body, h("p", "note", download));
      if (data.bytes > PATCH_BYTES) return;
      const files = await api("GET", path).then(filesOf, (error) => [h("p", "note", error.message)]);
      fill(body, ...files, h("p", "note", download));
    },
  });
}
