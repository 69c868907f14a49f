/** One run on the thread page: its prompt, its blocks, and how it stands. */

import { api, patiently } from "./api.js";
import { screen } from "./artifacts.js";
import { cardFor } from "./cards.js";
import { fill, h } from "./dom.js";
import { duration, mark, moment, spending, standing } from "./format.js";
import { inline } from "./markdown.js";
import { action, page } from "./page.js";
import { Transcript } from "./transcript.js";

/** @typedef {import("./transcript.js").LogEvent} LogEvent */

export class RunView {
  /**
   * @param {Record<string, any>} run As a snapshot has it.
   * @param {number} cursor That of the snapshot.
   * @param {(view: RunView) => Promise<void>} replay Reads the run again from the log.
   */
  constructor(run, cursor, replay) {
    this.run = run;
    this.cursor = cursor;
    this.replay = replay;
    this.transcript = new Transcript(run.truncated);
    for (const item of run.transcript ?? []) this.transcript.add(item);
    /** @type {Map<string, import("./cards.js").Card>} */
    this.cards = new Map();
    /** @type {import("./cards.js").Card | undefined} */
    this.screen = undefined;
    /** What each part was last drawn from. @type {Map<HTMLElement, string>} */
    this.drawn = new Map();
    this.parts = {
      head: h("header"),
      earlier: h("div"),
      steps: h("div", "steps"),
      screen: h("div", "steps"),
      plan: h("div"),
      end: h("footer"),
    };
    this.element = h("article", { class: "run", "data-run": run.id }, ...Object.values(this.parts));
  }

  get ended() {
    return !["queued", "running"].includes(this.run.status);
  }

  get usage() {
    return this.transcript.latest["usage.updated"] ?? this.run.usage ?? {};
  }

  /** @param {LogEvent} event */
  add(event) {
    if (event.cursor <= this.cursor) return;
    this.cursor = event.cursor;
    this.transcript.add(event);
    if (event.kind === "run.started" && !this.ended) Object.assign(this.run, { status: "running", waiting_on: null });
    if (event.kind === "run.finished") Object.assign(this.run, event.data, { finished_at: event.at, waiting_on: null });
  }

  /** Takes in what no event says. Only the stream ends a run, so that its end never shows before its output. */
  async refresh() {
    const now = await api("GET", `/runs/${this.run.id}`);
    const { started_at, cancel_requested_at, model } = now;
    Object.assign(this.run, { started_at, cancel_requested_at, model });
    if (!this.ended && !now.finished_at) Object.assign(this.run, { status: now.status, waiting_on: now.waiting_on });
  }

  cancel() {
    return patiently(() => api("POST", `/runs/${this.run.id}/cancel`));
  }

  /** @param {Transcript} transcript */
  replaceTranscript(transcript) {
    this.transcript = transcript;
    this.cards.clear();
    fill(this.parts.steps);
  }

  /** @param {boolean} newest Whether it is the thread's last run. */
  paint(newest) {
    const { run, transcript, parts } = this;
    const { latest } = transcript;
    this.paintSteps();
    this.redraw(parts.head, run.model ?? null, () => this.head());
    this.redraw(parts.earlier, [transcript.truncated, transcript.overflowed], () => [this.earlier()]);
    if (latest["screen.updated"]) this.paintScreen();
    this.redraw(parts.plan, [latest["plan.updated"], this.ended], () => [this.plan()]);
    // While it guides the work it stays in view at the end. Afterwards the answer comes last.
    if (this.ended && parts.head.nextSibling !== parts.plan) parts.head.after(parts.plan);
    const facts = [run.status, run.waiting_on, run.started_at, run.cancel_requested_at];
    this.redraw(parts.end, [facts, newest, this.usage, latest["run.reconciling"]], () => this.end(newest));
  }

  /** @param {HTMLElement} part @param {unknown} facts @param {() => import("./dom.js").Child[]} draw */
  redraw(part, facts, draw) {
    const said = JSON.stringify(facts);
    if (this.drawn.get(part) !== said) fill(part, ...draw());
    this.drawn.set(part, said);
  }

  paintSteps() {
    const { blocks, changed } = this.transcript;
    for (const [key, card] of this.cards) {
      if (blocks.has(key)) break;
      card.element.remove();
      this.cards.delete(key);
    }
    for (const key of changed) {
      const block = blocks.get(key);
      if (!block) continue;
      const card = this.cards.get(key) ?? cardFor(block, this.run);
      if (!this.cards.has(key)) this.parts.steps.append(card.element);
      this.cards.set(key, card);
      card.update();
    }
    changed.clear();
  }

  paintScreen() {
    this.screen ??= screen(() => this.transcript.latest["screen.updated"]);
    if (!this.screen.element.parentNode) this.parts.screen.append(this.screen.element);
    this.screen.update();
  }

  head() {
    const { creator, created_at, engine, model, prompt } = this.run;
    const by = h(
      "div",
      "by",
      h("span", { class: "avatar", "aria-hidden": "true" }, [...creator][0]),
      h("b", "", creator),
    );
    by.append(
      moment(created_at),
      h("span", "spacer"),
      h("span", "engine", [engine, model].filter(Boolean).join(" · ")),
    );
    const long = prompt.length > 600 || prompt.split("\n").length > 8;
    return [by, h("div", { class: engine === "shell" ? "prompt command" : "prompt", tabindex: long && "0" }, prompt)];
  }

  earlier() {
    const { truncated, overflowed } = this.transcript;
    const more = !overflowed && page.live && action("Show them", () => this.replay(this));
    const all = h("a", { href: `/runs/${this.run.id}/output` }, "Download all text");
    return (truncated || overflowed) && h("p", "note", "Earlier steps are hidden.", more, all);
  }

  plan() {
    /** @type {{content: string, status: string}[]} */
    const entries = this.transcript.latest["plan.updated"]?.entries ?? [];
    const steps = entries.map(({ content, status }) => {
      const tone = status === "completed" ? status : status === "in_progress" && !this.ended ? "running" : "queued";
      return h("li", tone, mark(tone), content, h("span", "visually-hidden", ` (${status.replace("_", " ")})`));
    });
    const done = entries.filter((entry) => entry.status === "completed").length;
    const title = h("div", "row", h("b", "", "Plan"), h("span", "muted", `${done} of ${entries.length}`));
    return steps.length > 0 && h("div", "plan", title, h("ol", "", ...steps));
  }

  /** @param {boolean} newest */
  end(newest) {
    const { run } = this;
    const { tone } = standing(run);
    const retry = () => patiently(() => api("POST", `/runs/${run.id}/retry`));
    const line = h(
      "div",
      "outcome",
      mark(tone),
      h("span", "", this.summary()),
      h("span", "spent", spending([this.usage])),
      h("span", "spacer"),
      page.mayWrite && run.status === "queued" && action("Withdraw", () => this.cancel()),
      page.mayWrite && newest && ["failed", "cancelled"].includes(run.status) && action("Retry", retry),
    );
    return [run.failure && this.failure(), line];
  }

  summary() {
    const { status, waiting_on, started_at, finished_at, cancel_requested_at } = this.run;
    const took = started_at && finished_at ? duration(started_at, finished_at) : "";
    if (status === "cancelled") return took ? `Stopped after ${took}` : "Withdrawn";
    if (status === "completed") return took ? `Completed in ${took}` : "Completed";
    if (status === "failed") return took ? `Failed after ${took}` : "Failed";
    if (cancel_requested_at) return "Stopping…";
    const left = waiting_on === "reconcile" && this.transcript.latest["run.reconciling"]?.seconds_left;
    const waiting = page.waits[waiting_on] ?? (status === "queued" ? "Queued" : "Working…");
    return left ? `${waiting}. Nothing is lost; it has ${left} s to answer.` : waiting;
  }

  failure() {
    const { code, message } = this.run.failure;
    const [title, advice] = page.failures[code] ?? ["The run failed", "Retry, or reply to go on."];
    const heading = h("div", "row", h("b", "", title), h("code", "", code));
    return h("div", "notice error failure", heading, h("p", "", message), h("p", "muted", inline(advice)));
  }
}
