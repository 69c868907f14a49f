/** The thread list. */

import { activity, oneAtATime } from "./activity.js";
import { api, Problem } from "./api.js";
import { startComposer } from "./composer.js";
import { fill, find, h } from "./dom.js";
import { ago, mark, standing } from "./format.js";
import { showConnection } from "./socket.js";

const PAGE = 50;
const MOST = 500;
/** @type {Record<string, Record<string, string>>} */
const FILTERS = {
  needs_you: { waiting_on: "approval" },
  active: { status: "queued,running" },
  completed: { status: "completed" },
  failed: { status: "failed" },
};

const list = find("#threads");
const search = /** @type {HTMLInputElement} */ (find("#search"));
const address = new URL(location.href);
const show = address.searchParams.get("show") ?? "";
let limit = PAGE;

/** Rows are kept and moved, so that an update never takes away the focus or a click. @param {any[]} threads */
function paint(threads) {
  const wanted = new Set(threads.map((thread) => thread.id));
  for (const row of [...list.children]) if (!wanted.has(row.id)) row.remove();
  threads.forEach((thread, index) => {
    const row =
      document.getElementById(thread.id) ?? h("li", { id: thread.id }, h("a", { href: `/threads/${thread.id}` }));
    const { tone, word } = standing(thread);
    const when = ago(thread.active_at);
    if (row.dataset.shown !== word + when) {
      row.dataset.shown = word + when;
      fill(
        find("a", row),
        mark(tone),
        h("span", "title", thread.title),
        h("span", tone === "waiting" ? "badge waiting" : "visually-hidden", word),
        h("span", "detail", `${thread.engine} · ${thread.creator}`),
        h("time", { datetime: thread.active_at }, when),
      );
    }
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  list.hidden = !threads.length;
  const reason = search.value.trim() ? "filtered" : show === "needs_you" ? show : FILTERS[show] ? "filtered" : "new";
  for (const empty of document.querySelectorAll("[data-empty]")) {
    empty.toggleAttribute("hidden", threads.length > 0 || empty.getAttribute("data-empty") !== reason);
  }
}

const refresh = oneAtATime(async () => {
  const trouble = find("#trouble");
  try {
    const query = new URLSearchParams({ ...FILTERS[show], search: search.value, limit: String(limit) });
    const { results, next } = await api("GET", `/threads?${query}`);
    paint(results);
    find("#more").hidden = !next || limit >= MOST;
    trouble.hidden = true;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    fill(trouble, error.message).hidden = error.passing;
  }
});

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const links = [...list.querySelectorAll("a")];
  const at = links.findIndex((link) => link.matches(":focus"));
  const target = { "/": search, c: document.querySelector("textarea"), j: links[at + 1], k: links[at - 1] }[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
}

search.value ||= address.searchParams.get("search") ?? "";
search.addEventListener("input", () => {
  address.searchParams.set("search", search.value);
  history.replaceState(null, "", address);
  refresh();
});
find("#more").addEventListener("click", () => {
  limit += PAGE;
  refresh();
});
addEventListener("keydown", shortcut);
activity.addEventListener("change", () => document.hidden || refresh());
activity.addEventListener("up", () => showConnection(find("#connection"), true));
activity.addEventListener("down", () => showConnection(find("#connection"), false));
document.addEventListener("visibilitychange", refresh);
startComposer((run) => location.assign(`/threads/${run.thread_id}`));
refresh();
