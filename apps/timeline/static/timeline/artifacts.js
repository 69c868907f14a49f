/** The card of a file that a run published, with a preview. HTML is shown as its text. */

import { fill, h, icon } from "./dom.js";
import { size } from "./format.js";
import { step } from "./steps.js";

const TEXT_BYTES = 64 * 1024;

/** @param {Record<string, any>} data */
async function previewOf({ preview, url, name, size: bytes }) {
  if (preview === "image") return h("img", { class: "media", src: url, alt: name, loading: "lazy" });
  if (preview === "pdf") return h("iframe", { class: "media", src: url, title: name });
  if (preview === "video" || preview === "audio") {
    return h(/** @type {"video"} */ (preview), { class: "media", src: url, controls: true, preload: "metadata" });
  }
  if (preview !== "text" || !bytes) return null;
  const response = await fetch(url, { headers: { Range: `bytes=0-${TEXT_BYTES - 1}` } }).catch(() => null);
  if (!response?.ok) return h("p", "note", "The file could not be read. It may have been deleted.");
  return h("pre", { class: "whole-title", tabindex: "0" }, await response.text(), bytes > TEXT_BYTES && "…");
}

/** @type {import("./cards.js").Maker} */
export function artifact({ data }) {
  const download = h("p", "note", h("a", { href: `${data.url}?download` }, `Download ${data.name}`));
  return step({
    open: () => data.preview === "image" || !data.preview,
    summary: () => [icon("box"), h("span", "title", data.title || data.name), h("span", "took", size(data.size))],
    body: async (body) => fill(body, await previewOf(data), download),
  });
}
