/** Shows the next times while the schedule is being typed, and starts a new one in the browser's zone. */

import { api, Problem } from "../timeline/api.js";
import { fill, find, h } from "../timeline/dom.js";

/** @param {string} name */
const input = (name) => /** @type {HTMLInputElement} */ (find(`#id_${name}`));
const [cron, at, zone] = [input("cron"), input("at"), input("timezone")];
const preview = find("#preview");
let latest = 0;

async function describe() {
  if (!cron.value.trim() && !at.value.trim()) return ["Minute, hour, day of month, month and day of week; or @daily."];
  try {
    const found = await api("POST", "/schedules/preview?count=3", {
      cron: cron.value,
      at: at.value,
      timezone: zone.value,
    });
    const format = new Intl.DateTimeFormat("en-GB", {
      dateStyle: "full",
      timeStyle: "short",
      timeZone: found.timezone,
    });
    const times = /** @type {string[]} */ (found.results).map((time) => h("li", "", format.format(new Date(time))));
    return [h("b", "", found.description), times.length ? h("ul", "", ...times) : ". That time has passed."];
  } catch (error) {
    if (error instanceof Problem) return [error.message];
    throw error;
  }
}

async function refresh() {
  const mine = ++latest;
  const shown = await describe();
  if (mine === latest) fill(preview, ...shown);
}

const form = find("#schedule");
if ("fresh" in form.dataset) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
form.addEventListener("submit", () => find("#save").setAttribute("disabled", ""));
window.addEventListener("pageshow", () => find("#save").removeAttribute("disabled"));
for (const field of [cron, at, zone]) field.addEventListener("input", refresh);
refresh();
