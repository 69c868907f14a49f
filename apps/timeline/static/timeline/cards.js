/** A card for each type of block. A card draws its block again whenever that changes. */

import { api, patiently } from "./api.js";
import { artifact } from "./artifacts.js";
import { child } from "./children.js";
import { fill, h, icon } from "./dom.js";
import { mark } from "./format.js";
import { growingMarkdown, link } from "./markdown.js";
import { action, page } from "./page.js";
import { fileChange, patch, thought, tool } from "./steps.js";

/** @typedef {import("./transcript.js").Block} Block */
/** @typedef {Record<string, any>} Data */
/** @typedef {{element: HTMLElement, update: () => void}} Card */
/** @typedef {(block: Block, run: Data) => Card} Maker */

/** @type {Record<string, string>} */
const VERDICTS = {
  standing: "by an earlier answer",
  expired: "because nobody answered in time",
  policy: "by the run's settings",
  run_ended: "because the run ended",
};

/** @param {Block} block */
function message(block) {
  const element = h("div", "prose");
  const draw = growingMarkdown(element);
  return { element, update: () => draw(block.text) };
}

/** A card that is small enough to draw whole each time. @param {(data: Data) => HTMLElement} draw @returns {Maker} */
function plain(draw) {
  return (block) => {
    const element = h("div");
    return { element, update: () => fill(element, draw(block.data)) };
  };
}

/** @param {Data} data */
function approval({ approval_id, title, detail, decision, reason, decided_by, scope, subject }) {
  if (decision) {
    const why = VERDICTS[reason] ?? (decided_by ? `by ${decided_by}` : "");
    const verdict = [decision === "allow" ? "Allowed" : "Denied", scope === "thread" && "for this thread", why];
    return note("shield", `${verdict.filter(Boolean).join(" ")}: ${title}`);
  }
  const answer = (/** @type {Data} */ body) => () => patiently(() => api("POST", `/approvals/${approval_id}`, body));
  const always = action("Allow for this thread", answer({ decision: "allow", scope: "thread" }));
  always.title = `Also allows every later “${subject}” request in this thread`;
  const buttons = [
    action("Allow", answer({ decision: "allow" }), "primary"),
    always,
    action("Deny", answer({ decision: "deny" })),
  ];
  const asked = detail?.includes(title) ? detail : [title, detail].filter(Boolean).join("\n");
  return h(
    "div",
    { class: "tile waiting", role: "group", "aria-label": "Approval" },
    icon("shield"),
    h("b", "title", "Allow this?"),
    h("pre", { tabindex: "0" }, asked),
    page.mayWrite && h("div", "row", ...buttons),
  );
}

/** @param {Data} data */
function warning({ code, message, host }) {
  const allow = action(`Allow ${host}`, async () => {
    await api("POST", "/allowed-hosts", { host, thread_id: page.snapshot.thread.id });
    allow.replaceWith(h("b", { role: "status" }, "Allowed for this thread"));
  });
  // The message gives the command that the button stands for.
  const offered = code === "host_not_allowed" && page.mayWrite;
  const said = offered ? `${host} is not on the allow-list.` : message;
  return h("p", "note warning", icon("warning"), h("span", "", said), offered && allow);
}

/** @param {Data} data */
function task({ event, tool: name, status, attempt, worker, failure, message }) {
  const stalled = event === "task.stalled";
  const facts = [stalled ? "stalled" : status, attempt > 1 && `attempt ${attempt}`, worker && `on ${worker}`];
  const trouble = stalled ? message : failure?.message;
  const said = h("span", "muted", facts.filter(Boolean).join(" · "));
  return h(
    "div",
    "tile",
    mark(stalled ? "waiting" : status),
    h("span", "title", `Worker tool ${name}`),
    said,
    trouble && h("p", "muted", trouble),
  );
}

/** @param {Data} data */
function recalled({ memories }) {
  const count = `Recalled ${memories.length} ${memories.length === 1 ? "memory" : "memories"}`;
  const items = memories.map((/** @type {Data} */ { id, text }) =>
    h("li", "", h("a", { href: `/memories#${id}` }, text)),
  );
  return memories.length
    ? h("details", "aside", h("summary", "note", icon("book"), count, icon("chevron")), h("ul", "", ...items))
    : h("span");
}

/** @param {string} symbol @param {import("./dom.js").Child[]} words */
function note(symbol, ...words) {
  return h("p", "note", icon(symbol), h("span", "", ...words));
}

/** @type {Record<string, Maker>} */
const MAKERS = {
  message,
  reasoning: thought,
  tool,
  "file.changed": fileChange,
  "diff.captured": patch,
  approval: plain(approval),
  warning: plain(warning),
  task: plain(task),
  child,
  "parent.linked": plain(({ thread_id, parent_id }) =>
    note("branch", "A subagent of ", h("a", { href: `/threads/${thread_id}#${parent_id}` }, "another run")),
  ),
  "workpiece.revised": plain(({ kind, title, revision, workpiece_id }) =>
    h(
      "div",
      "tile",
      icon("file"),
      h("a", { class: "title", href: `/workpieces/${workpiece_id}` }, title),
      h("span", "muted", `${kind} · revision ${revision}`),
    ),
  ),
  "memory.recalled": plain(recalled),
  "memory.remembered": plain(({ id, text }) => note("book", "Remembered: ", h("a", { href: `/memories#${id}` }, text))),
  "memory.forgotten": plain(() => note("book", "Forgot a memory")),
  "artifact.published": artifact,
  "branch.pushed": plain(({ branch, commit }) =>
    note("branch", "Pushed ", h("code", "", commit.slice(0, 7)), " to ", h("code", "", branch)),
  ),
  "pull_request.published": plain(({ url, number, created }) =>
    h(
      "div",
      "tile completed",
      icon("branch"),
      h("b", "", `Pull request #${number} ${created ? "opened" : "updated"}`),
      link(url, url),
    ),
  ),
};

/** A newer server may send kinds that this page has never heard of. */
const other = plain(({ event, message }) => note("box", String(message ?? event)));

/** @type {Maker} */
export function cardFor(block, run) {
  return (MAKERS[block.type] ?? other)(block, run);
}
