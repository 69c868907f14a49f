/** The form that starts a thread or replies in one. However often a draft is sent, it makes one run. */

import { api, Problem, patiently } from "./api.js";
import { fill, find, h, icon } from "./dom.js";
import { size } from "./format.js";

const STORED_CHARACTERS = 2_400_000;
const TEXT_FIELDS = ["prompt", "engine", "model", "approvals", "environment", "repo", "ref"];

/**
 * It is kept in the tab with its key, so that even after a reload, sending it again is a replay.
 * @typedef {object} Draft
 * @property {Record<string, string>} values
 * @property {{id: string, name: string, size: number}[]} uploads
 * @property {{request: string, key: string}} [sent]
 */

class Composer {
  /** @param {HTMLFormElement} form @param {(run: any) => void} onAccepted */
  constructor(form, onAccepted) {
    this.form = form;
    this.onAccepted = onAccepted;
    this.place = `draft:${form.dataset.thread}`;
    /** @type {Draft} */
    this.draft = JSON.parse(sessionStorage.getItem(this.place) ?? '{"values": {}, "uploads": []}');
    this.pending = 0;
    this.restore();
    this.listen();
    this.offerChoices().catch((error) => this.say(error));
  }

  /** @param {string} name */
  field(name) {
    return /** @type {HTMLInputElement} */ (this.form.elements.namedItem(name));
  }

  restore() {
    const { values } = this.draft;
    values.engine ||= this.form.dataset.engine || "shell";
    for (const name of ["engine", "environment"]) this.offer(name, [values[name] ?? ""]);
    for (const name of TEXT_FIELDS) if (this.field(name) && values[name]) this.field(name).value = values[name];
    if (values.pull_request) this.field("pull_request").checked = true;
    this.showOptions(Object.entries(values).some(([name, value]) => value && !["prompt", "engine"].includes(name)));
    this.paint();
  }

  listen() {
    const { form } = this;
    form.addEventListener("input", () => this.save());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.pending) this.busyWith(() => this.send());
    });
    form.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
    this.field("options").addEventListener("click", () => this.showOptions(Boolean(find("#options").hidden)));
    this.field("attach").addEventListener("click", () => this.field("files").click());
    this.field("files").addEventListener("change", (event) => this.attach(event, this.field("files").files));
    form.addEventListener("paste", (event) => this.attach(event, event.clipboardData?.files));
    form.addEventListener("drop", (event) => this.attach(event, event.dataTransfer?.files));
    form.addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  }

  async offerChoices() {
    const names = async (/** @type {string} */ path) => {
      const { results } = await patiently(() => api("GET", path));
      return /** @type {any[]} */ (results).filter((each) => !each.problem).map((each) => each.name);
    };
    this.offer("engine", await names("/engines"));
    if (this.field("environment")) this.offer("environment", await names("/environments?limit=500"));
  }

  /** @param {string} name @param {string[]} choices */
  offer(name, choices) {
    const select = this.form.elements.namedItem(name);
    if (!(select instanceof HTMLSelectElement)) return;
    const offered = [...select.options].map((option) => option.value);
    select.append(...choices.filter((choice) => !offered.includes(choice)).map((choice) => new Option(choice)));
  }

  /** @param {boolean} open */
  showOptions(open) {
    find("#options").hidden = !open;
    this.field("options").ariaExpanded = String(open);
  }

  save() {
    const data = new FormData(this.form);
    this.draft.values = Object.fromEntries([...TEXT_FIELDS, "pull_request"].map((n) => [n, String(data.get(n) ?? "")]));
    // A text too large for the tab's storage is too large for the server, which will say so.
    if (JSON.stringify(this.draft).length < STORED_CHARACTERS)
      sessionStorage.setItem(this.place, JSON.stringify(this.draft));
    this.paint();
  }

  paint() {
    const chips = this.draft.uploads.map((upload) => {
      const onclick = () => {
        this.draft.uploads = this.draft.uploads.filter((other) => other !== upload);
        this.save();
      };
      const remove = h("button", { type: "button", "aria-label": `Remove ${upload.name}`, onclick }, icon("close"));
      return h("li", "", h("span", "", upload.name), h("span", "muted", size(upload.size)), remove);
    });
    fill(find(".attachments", this.form), ...chips).hidden = !chips.length;
    const shell = this.field("engine").value === "shell";
    this.form.classList.toggle("command", shell);
    this.field("prompt").placeholder = shell
      ? "Type a shell command…"
      : this.form.dataset.thread
        ? "Reply…"
        : "Describe a task…";
    this.field("send").disabled = this.pending > 0;
    this.form.ariaBusy = String(this.pending > 0);
  }

  /** @param {unknown} [error] */
  say(error) {
    const safe =
      error instanceof Problem && error.passing ? " Your text is kept, and it is safe to send it again." : "";
    fill(find(".notice", this.form), error instanceof Error && error.message + safe).hidden = !error;
  }

  /** @param {() => Promise<void>} work */
  async busyWith(work) {
    this.pending++;
    this.say();
    this.paint();
    await work().catch((error) => this.say(error));
    this.pending--;
    this.save();
  }

  /** @param {Event} event @param {FileList | null | undefined} files */
  attach(event, files) {
    if (files?.length) event.preventDefault();
    for (const file of [...(files ?? [])]) {
      this.busyWith(async () => {
        const body = new FormData();
        body.append("file", file);
        const { id } = await api("POST", "/uploads", body);
        this.draft.uploads.push({ id, name: file.name, size: file.size });
      });
    }
    this.field("files").value = "";
  }

  request() {
    const { values, uploads } = this.draft;
    const given = (/** @type {string} */ name) => values[name]?.trim() || undefined;
    return {
      prompt: values.prompt,
      thread_id: this.form.dataset.thread || undefined,
      ...Object.fromEntries(["engine", "model", "approvals", "environment"].map((name) => [name, given(name)])),
      repos: given("repo") && [{ url: given("repo"), ref: given("ref") }],
      publish: given("pull_request") && { pull_request: true },
      uploads: uploads.length ? uploads.map((upload) => upload.id) : undefined,
    };
  }

  async send() {
    this.save();
    const request = this.request();
    if (this.draft.sent?.request !== JSON.stringify(request)) {
      // `randomUUID` is missing from pages served over plain HTTP.
      this.draft.sent = { request: JSON.stringify(request), key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    }
    const headers = { "Idempotency-Key": this.draft.sent.key };
    this.save();
    const run = await patiently(() => api("POST", "/runs", request, headers));
    if (this.field("prompt").value === request.prompt) this.field("prompt").value = "";
    this.draft = { values: {}, uploads: [] };
    this.save();
    this.onAccepted(run);
  }
}

/** Viewers' pages have no composer. @param {(run: any) => void} onAccepted */
export function startComposer(onAccepted) {
  const form = document.querySelector("#composer");
  return form instanceof HTMLFormElement ? new Composer(form, onAccepted) : null;
}
