/** The card of a subagent, with the subagents that it started in turn. */

import { activity, oneAtATime } from "./activity.js";
import { api } from "./api.js";
import { fill, h } from "./dom.js";
import { mark } from "./format.js";
import { page } from "./page.js";

/** @typedef {{id: string, parent_id: string, thread_id: string, title: string, status: string}} Relative */

/** The cards of one run share a request. @type {Map<string, Promise<Relative[]>>} */
const asking = new Map();

/** @param {string} runId */
function descendants(runId) {
  const answer =
    asking.get(runId) ??
    api("GET", `/runs/${runId}/children?limit=500`)
      .then(({ results }) => results)
      .finally(() => asking.delete(runId));
  asking.set(runId, answer);
  return answer;
}

/** @param {Relative[]} family @param {string} parentId @returns {HTMLElement | false} */
function tree(family, parentId) {
  const items = family
    .filter((each) => each.parent_id === parentId)
    .map(({ id, thread_id, title, status }) => {
      const name = h("a", { href: `/threads/${thread_id}#${id}` }, title);
      return h("li", "", mark(status), name, h("span", "visually-hidden", ` (${status})`), tree(family, id));
    });
  return items.length > 0 && h("ul", "tree", ...items);
}

/** A child may outlive its parent, whose log then never says how it ended. So the card also asks. @type {import("./cards.js").Maker} */
export function child({ data }, run) {
  const element = h("div", "tile");
  /** @type {Relative[]} */
  let family = [];
  let said = "";

  function draw() {
    const status = data.status ?? family.find((each) => each.id === data.child_id)?.status ?? "queued";
    const name = h("a", { class: "title", href: `/threads/${data.thread_id}#${data.child_id}` }, data.title ?? "Open");
    const outcome = data.failure?.message ?? data.result;
    const next = h("div", "", mark(status), h("b", "", "Subagent"), name, h("span", "muted", status));
    next.append(outcome ? h("p", { class: "muted", tabindex: "0" }, outcome) : "", tree(family, data.child_id) || "");
    if (next.outerHTML === said) return;
    said = next.outerHTML;
    fill(element, ...next.childNodes);
  }

  const refresh = oneAtATime(async () => {
    family = await descendants(run.id).catch(() => family);
    const over = family.length && family.every((each) => !["queued", "running"].includes(each.status));
    if (over) activity.removeEventListener("change", refresh);
    draw();
  });

  if (page.live) {
    activity.addEventListener("change", refresh);
    refresh();
  }
  return { element, update: draw };
}
