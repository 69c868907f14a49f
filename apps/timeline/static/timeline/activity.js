/** Follows the organization. It keeps the sidebar's count, and fires `change`, `up` and `down` for pages. */

import { find } from "./dom.js";
import { keepConnected } from "./socket.js";

export const activity = new EventTarget();

keepConnected({
  path: () => "/ws/activity",
  probe: "/me",
  onState: (connected) => activity.dispatchEvent(new Event(connected ? "up" : "down")),
  onMessage({ needs_you }) {
    const count = find("#needs-you");
    count.textContent = needs_you;
    count.hidden = !needs_you;
    activity.dispatchEvent(new Event("change"));
  },
});

/**
 * Wraps a refresh so that only one is under way, and a call during it brings one more.
 * @param {() => Promise<void>} refresh
 */
export function oneAtATime(refresh) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        await refresh();
      }
    } finally {
      busy = false;
    }
  };
}
