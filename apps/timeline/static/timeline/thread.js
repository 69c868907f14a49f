/** The thread page: it starts from the snapshot in the page, and follows the log from that cursor. */

import { activity, oneAtATime } from "./activity.js";
import { api, Problem, patiently } from "./api.js";
import { startComposer } from "./composer.js";
import { fill, find, h } from "./dom.js";
import { spending, standing } from "./format.js";
import { page, perform } from "./page.js";
import { RunView } from "./run.js";
import { follower } from "./scroll.js";
import { keepConnected, showConnection } from "./socket.js";
import { Transcript } from "./transcript.js";

/** @typedef {import("./transcript.js").LogEvent} LogEvent */

const { thread, epoch } = page.snapshot;
const path = `/threads/${thread.id}`;
const scroll = follower(find(".thread"), find("#latest"));
let { cursor, older } = page.snapshot;
/** Oldest first. @type {RunView[]} */
const views = [];
/** @type {Map<string | undefined, RunView>} */
const byId = new Map();
/** @type {Set<RunView>} */
const unpainted = new Set();
/** Runs with news that only REST has. @type {Set<RunView>} */
const stale = new Set();
let scheduled = false;
let restUntil = 0;

const current = () => views.find((view) => !view.ended);

/** @param {RunView[]} added @param {"append" | "prepend"} where */
function show(added, where) {
  views.splice(where === "append" ? views.length : 0, 0, ...added);
  find("#runs")[where](...added.map((view) => view.element));
  for (const view of added) byId.set(view.run.id, view);
  for (const view of [...added, ...views.slice(-2)]) touch(view);
}

/** @param {RunView} view */
function touch(view) {
  unpainted.add(view);
  if (!scheduled) setTimeout(() => requestAnimationFrame(paint), restUntil - performance.now());
  scheduled = true;
}

function paint() {
  const began = performance.now();
  scheduled = false;
  for (const view of unpainted) view.paint(view === views.at(-1));
  unpainted.clear();
  const { tone, word } = standing((current() ?? views.at(-1))?.run ?? { status: thread.status });
  if (find("#status").textContent !== word) fill(find("#status"), h("span", `badge ${tone}`, word));
  find("#total").textContent = older ? "" : spending(views.map((view) => view.usage));
  find("#older").hidden = !older || !page.live;
  document.querySelector("#stop")?.toggleAttribute("hidden", !current());
  scroll.keep();
  // However fast events come, drawing gets a quarter of the time at most, and typing and scrolling the rest.
  restUntil = performance.now() + Math.min(3 * (performance.now() - began), 1000);
}

const refresh = oneAtATime(async () => {
  for (const view of stale) {
    try {
      stale.delete(view);
      await view.refresh();
      touch(view);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      stale.add(view);
      return;
    }
  }
});

/** @param {LogEvent} event */
function receive(event) {
  cursor = event.cursor;
  if (event.kind === "run.accepted") {
    const run = { ...event.data, id: event.run_id, position: cursor, status: "queued", created_at: event.at };
    show([new RunView({ ...run, waiting_on: current() ? "thread" : null }, cursor, replay)], "append");
  }
  const view = byId.get(event.run_id);
  if (!view) return;
  view.add(event);
  touch(view);
  if (/^(run|approval)\./.test(event.kind)) stale.add(view);
}

/**
 * Reads the log from a cursor until it is level with the stream, or `take` has had enough.
 * @param {number} after @param {(event: LogEvent) => unknown} take
 */
async function catchUp(after, take) {
  while (after < cursor) {
    const { results } = await patiently(() => api("GET", `${path}/events?after=${after}&limit=5000`));
    for (const event of results) {
      if (event.cursor > cursor) return;
      after = event.cursor;
      if (take(event)) return;
    }
  }
}

/** @param {RunView} view */
async function replay(view) {
  const whole = new Transcript();
  await catchUp(view.run.position, (event) => {
    if (event.run_id === view.run.id) whole.add(event);
    return event.run_id === view.run.id && event.kind === "run.sealed";
  });
  view.replaceTranscript(whole);
  touch(view);
}

async function loadOlder() {
  /** @type {import("./page.js").Snapshot} */
  const earlier = await patiently(() => api("GET", `${path}?before=${older}`));
  const added = earlier.runs.map((run) => new RunView(run, earlier.cursor, replay));
  await catchUp(earlier.cursor, (event) => added.find((view) => view.run.id === event.run_id)?.add(event));
  older = earlier.older;
  scroll.holding(views[0]?.element, () => {
    show(added, "prepend");
    paint();
  });
}

/** A run's `url` names it in the fragment. */
async function revealLinkedRun() {
  const id = location.hash.slice(1);
  if (!/^[-\da-f]{36}$/.test(id)) return;
  for (let pages = 0; page.live && older && !byId.has(id) && pages < 25; pages++) await loadOlder();
  if (byId.get(id) === views.at(-1)) scroll.toEnd();
  else scroll.reveal(byId.get(id)?.element);
}

function follow() {
  keepConnected({
    path: () => `/ws${path}?after=${cursor}&epoch=${epoch}`,
    probe: `${path}/events?limit=1`,
    onState: (connected) => showConnection(find("#connection"), connected),
    onMessage(message) {
      if (message.code === "bad_cursor") location.reload();
      for (const event of message.events ?? []) if (event.cursor > cursor) receive(event);
      if (stale.size) refresh();
    },
  });
  activity.addEventListener("change", () => {
    const view = current();
    if (view) stale.add(view);
    refresh();
  });
}

show(
  page.snapshot.runs.map((run) => new RunView(run, cursor, replay)),
  "append",
);
startComposer(scroll.toEnd);
paint();
if (page.live) follow();
find("#older").addEventListener("click", () => perform(find("#older"), loadOlder));
document.querySelector("#stop")?.addEventListener("click", (event) => {
  // The second half of a double click must not stop the reply that starts next.
  if (event instanceof MouseEvent && event.detail < 2) perform(find("#stop"), async () => current()?.cancel());
});
addEventListener("hashchange", () => perform(find("#older"), revealLinkedRun));
perform(find("#older"), revealLinkedRun);
