/** Times, sizes and states, as people read them. */

import { h, icon } from "./dom.js";

/** @param {number} count */
const compact = (count) => count.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {string} from @param {string} to */
export function duration(from, to) {
  const seconds = Math.max(0, Date.parse(to) - Date.parse(from)) / 1000;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** @param {string} at */
export function ago(at) {
  const minutes = Math.floor((Date.now() - Date.parse(at)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)}h ago`;
  return new Date(at).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

/** @param {string} at */
export function moment(at) {
  const date = new Date(at);
  const today = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString(undefined, { dateStyle: today ? undefined : "medium", timeStyle: "short" });
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, text);
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @param {Record<string, any>[]} usages */
export function spending(usages) {
  const sum = (/** @type {string} */ name) => usages.reduce((total, usage) => total + Number(usage[name] ?? 0), 0);
  const tokens = sum("total_tokens") || sum("input_tokens") + sum("output_tokens");
  const cost = sum("cost_usd");
  const parts = [tokens && `${compact(tokens)} tokens`, cost && `$${cost.toFixed(cost < 0.01 ? 4 : 2)}`];
  return parts.filter(Boolean).join(" · ");
}

/**
 * The tone and the word for a run or a thread.
 * @param {Record<string, any>} subject
 */
export function standing({ status, waiting_on }) {
  if (status === "running" && waiting_on === "approval") return { tone: "waiting", word: "Needs you" };
  if (status === "running" && waiting_on === "reconcile") return { tone: "waiting", word: "Reconciling" };
  return { tone: status, word: status.charAt(0).toUpperCase() + status.slice(1) };
}

/** @param {string} tone */
export function mark(tone) {
  return h("span", `mark ${tone}`, icon(tone));
}
