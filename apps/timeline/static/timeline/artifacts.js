/** The cards of a file that a run published, and of the sandbox's screen. HTML is shown as its text. */

import { fill, h, icon } from "./dom.js";
import { size } from "./format.js";
import { step } from "./steps.js";
import { colour } from "./syntax.js";

const TEXT_BYTES = 64 * 1024;

const unreadable = () => h("p", "note", "There is no preview: the file is gone, or this browser cannot read it.");

/** @param {string} url @param {string} name @param {number} bytes */
async function textOf(url, name, bytes) {
  try {
    const response = await fetch(url, { headers: { Range: `bytes=0-${TEXT_BYTES - 1}` } });
    if (!response.ok) return unreadable();
    const text = h("pre", { class: "source", tabindex: "0" }, await response.text(), bytes > TEXT_BYTES && "…");
    colour(name, [text]);
    return text;
  } catch {
    return unreadable();
  }
}

/** @param {Record<string, any>} data */
function previewOf({ preview, url, name, size: bytes }) {
  const onerror = (/** @type {{target: Element}} */ { target }) => target.replaceWith(unreadable());
  const media = { class: "media", src: url, onerror };
  if (preview === "image") return h("img", { ...media, alt: name, loading: "lazy" });
  if (preview === "pdf") return h("iframe", { class: "media", src: `${url}#navpanes=0&view=FitH`, title: name });
  if (preview === "video" || preview === "audio") return h(preview, { ...media, controls: true, preload: "metadata" });
  return preview === "text" && bytes > 0 && textOf(url, name, bytes);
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

/** It keeps one image, which shows the last view until the next has come. @param {() => Record<string, any>} latest */
export function screen(latest) {
  const image = h("img", { class: "media screen", alt: "The sandbox's screen" });
  return step({
    open: () => true,
    summary: () => [icon("monitor"), h("span", "title", "Screen")],
    body(body) {
      const { url, width, height } = latest();
      if (image.getAttribute("src") !== url) Object.assign(image, { width, height, src: url });
      if (!body.firstChild) body.append(image);
    },
  });
}
