/** Makes, imports, edits, restores and deletes workpieces. The server draws the pages. */

import { api, Problem, patiently } from "../timeline/api.js";
import { fill, find, h } from "../timeline/dom.js";
import { onSubmit } from "../timeline/forms.js";

const { piece, revision } = document.querySelector("header")?.dataset ?? {};
const path = `/workpieces/${piece}`;

/**
 * What typing this into a spreadsheet means. An apostrophe in front keeps it text.
 * @param {string} text
 */
function cell(text) {
  const bare = text.trim();
  if (text.startsWith("'")) return text.slice(1);
  if (/^=./.test(text)) return { formula: text };
  if (/^(true|false)$/i.test(bare)) return bare.toLowerCase() === "true";
  if (/^-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d\d)?$/.test(bare)) return Number(bare);
  return /^\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?$/.test(bare) ? { date: bare } : text;
}

/** @param {HTMLElement} form */
function edited(form) {
  const fields = [...form.querySelectorAll("input"), ...form.querySelectorAll("textarea")];
  return fields.filter((field) => field.value !== field.defaultValue.replace(/\r\n?/g, "\n"));
}

/** @param {HTMLElement} form Only what was changed is sent, so saving over another's revision keeps the rest of it. */
function edit(form) {
  /** @type {Record<string, unknown>} */
  const change = {};
  /** @type {Record<string, unknown>} */
  const cells = {};
  for (const { name, value, dataset } of edited(form)) {
    if (dataset.at) cells[`${form.dataset.sheet}!${dataset.at}`] = cell(value);
    else change[name] = value;
  }
  return Object.keys(cells).length ? { ...change, cells } : change;
}

const editor = document.getElementById("edit");
if (editor) {
  let base = Number(revision);
  let saved = false;
  addEventListener("beforeunload", (event) => !saved && edited(editor).length && event.preventDefault());
  onSubmit("#edit", async () => {
    try {
      await patiently(() => api("PATCH", path, { base_revision: base, ...edit(editor) }));
    } catch (error) {
      if (!(error instanceof Problem && error.code === "stale_revision")) throw error;
      base = (await api("GET", `${path}/revisions?limit=1`)).results[0].number;
      const theirs = h("a", { href: `${path}/history?since=${revision}`, target: "_blank" }, "See what changed");
      fill(find("#conflict"), `Revision ${base} was saved while you were editing. Your text is still here. `, theirs);
      find("#conflict").hidden = false;
      find("#save").textContent = `Save over revision ${base}`;
      return;
    }
    saved = true;
    location.assign(path + location.search);
  });
  editor.addEventListener("keydown", (event) => {
    const at = event.target instanceof HTMLElement && event.target.dataset.at;
    const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!at || !step || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    const next = editor.querySelector(`[data-at="${at.replace(/\d+/, (row) => String(Number(row) + step))}"]`);
    if (next instanceof HTMLTextAreaElement) next.select();
  });
}

onSubmit("#create", async (fields) => {
  const made = await api("POST", "/workpieces", Object.fromEntries(fields));
  location.assign(`/workpieces/${made.id}/edit`);
});

onSubmit("#import", async (fields) => {
  const { id, warnings } = await api("POST", "/workpieces/import", fields);
  if (!warnings.length) return location.assign(`/workpieces/${id}`);
  const said = warnings.map((/** @type {string} */ warning) => h("div", "", warning));
  fill(find("#imported"), ...said, h("a", { href: `/workpieces/${id}` }, "Open it")).hidden = false;
});

onSubmit("#restore", async (fields) => {
  const restore = Number(fields.get("restore"));
  await api("PATCH", path, { base_revision: Number(fields.get("base")), restore, note: `Restored ${restore}` });
  location.assign(path);
});

onSubmit("#delete", async () => {
  if (!confirm("Delete this workpiece and all its revisions?")) return;
  await api("DELETE", path);
  location.assign("/workpieces");
});
