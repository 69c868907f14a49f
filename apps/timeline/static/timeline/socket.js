/** A websocket that comes back by itself, after a restart, a lost network or sleep. */

import { api, Problem } from "./api.js";

// The server speaks at least every 14 s. A socket that died while the machine slept never says so.
const SILENCE_MS = 20_000;

/**
 * @param {object} options
 * @param {() => string} options.path Asked at each attempt, so that it can carry the latest cursor.
 * @param {(message: any) => void} options.onMessage
 * @param {(connected: boolean) => void} options.onState
 * @param {string} options.probe A REST path that is refused for the same reasons as the socket.
 */
export function keepConnected({ path, onMessage, onState, probe }) {
  /** @type {WebSocket | null} */
  let socket = null;
  let heardAt = 0;
  let failures = 0;

  function connect() {
    if (socket) return;
    heardAt = Date.now();
    socket = new WebSocket(`${location.origin.replace("http", "ws")}${path()}`);
    socket.onopen = () => onState(true);
    socket.onclose = drop;
    socket.onmessage = ({ data }) => {
      heardAt = Date.now();
      const message = JSON.parse(data);
      if (message.type !== "error") failures = 0;
      onMessage(message);
    };
  }

  function drop() {
    if (!socket) return;
    socket.onopen = socket.onclose = socket.onmessage = null;
    socket.close();
    socket = null;
    onState(false);
    setTimeout(retry, Math.min(100 * 2 ** failures++, 2000) * (0.5 + Math.random()));
  }

  // A refused handshake looks like an outage, and browsers delay a socket that keeps failing. So REST goes first.
  async function retry() {
    try {
      await api("GET", probe);
    } catch (error) {
      if (error instanceof Problem && [401, 403, 404].includes(error.status)) location.reload();
      else setTimeout(retry, 500 + 1000 * Math.random());
      return;
    }
    connect();
  }

  setInterval(() => Date.now() - heardAt > SILENCE_MS && drop(), 1000);
  addEventListener("offline", drop);
  connect();
}

/** @param {HTMLElement} element @param {boolean} connected */
export function showConnection(element, connected) {
  element.className = `connection ${connected ? "completed" : "waiting"}`;
  element.textContent = connected ? "Live" : "Reconnecting…";
}
