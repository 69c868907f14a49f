/** Calls the REST API with the browser's cookie. */

/** A refusal from the server, or `network` if it never answered. Its message is fit to show. */
export class Problem extends Error {
  /** @param {number} status @param {string} code @param {string} detail */
  constructor(status, code, detail) {
    super(detail);
    this.status = status;
    this.code = code;
  }

  /** Whether the same call may work later, and may even have worked this time. */
  get passing() {
    return this.status === 0 || this.status >= 502;
  }
}

/**
 * @param {string} method
 * @param {string} path Under /api/v1.
 * @param {unknown} [body] Sent as JSON, unless it is a Blob or FormData.
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function api(method, path, body, headers = {}) {
  const raw = body === undefined || body instanceof Blob || body instanceof FormData;
  const token = document.querySelector('meta[name="csrf-token"]')?.getAttribute("content") ?? "";
  let response;
  let text;
  try {
    response = await fetch(`/api/v1${path}`, {
      method,
      body: raw ? body : JSON.stringify(body),
      headers: { "X-CSRFToken": token, ...(raw ? {} : { "Content-Type": "application/json" }), ...headers },
    });
    text = await response.text();
  } catch {
    throw new Problem(0, "network", "The server is not answering.");
  }
  const answer = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : text;
  if (response.ok) return answer;
  throw new Problem(response.status, answer.code ?? "error", answer.detail ?? `The server said ${response.status}.`);
}

/**
 * Makes a call that is safe to repeat, again and again for about half a minute while the server is away.
 * @template T
 * @param {() => Promise<T>} call
 */
export async function patiently(call) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof Problem && error.passing) || attempt === 16) throw error;
      await new Promise((resolve) => setTimeout(resolve, Math.min(200 * 2 ** attempt, 2000)));
    }
  }
}
