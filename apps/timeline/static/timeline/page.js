/** What the server put in the thread page. */

import { Problem } from "./api.js";
import { fill, find, h } from "./dom.js";

/**
 * @typedef {{cursor: number, epoch: string, thread: Record<string, any>, runs: any[], older: number | null}} Snapshot
 * @type {{snapshot: Snapshot, live: boolean, mayWrite: boolean, failures: Record<string, [string, string]>,
 *   waits: Record<string, string>}}
 */
export const page = JSON.parse(find("#page").textContent);

/** Does what a button asks, once at a time, and shows a refusal. @param {HTMLElement} button @param {() => Promise<unknown>} work */
export async function perform(button, work) {
  const trouble = find("#trouble");
  trouble.hidden = true;
  button.toggleAttribute("disabled", true);
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    fill(trouble, error.message).hidden = false;
  } finally {
    button.removeAttribute("disabled");
  }
}

/** @param {string} label @param {() => Promise<unknown>} work */
export function action(label, work, style = "") {
  const button = h("button", { type: "button", class: `button small ${style}` }, label);
  button.addEventListener("click", () => perform(button, work));
  return button;
}
