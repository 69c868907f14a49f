/** Terminal output as coloured text. Every control sequence but colour and weight is dropped. */

import { h } from "./dom.js";

const SEQUENCE =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: escape sequences are made of them
  /\x1b(?:\[([0-?]*)[ -/]*([@-~]|$)|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)|[\0-\x08\x0b-\x1f\x7f]/g;
const NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
/** @type {Record<number, Record<string, string>>} */
const EFFECTS = {
  0: { colour: "", back: "", weight: "", slant: "", line: "" },
  1: { weight: "bold" },
  2: { weight: "dim" },
  3: { slant: "italic" },
  4: { line: "underline" },
  22: { weight: "" },
  23: { slant: "" },
  24: { line: "" },
  39: { colour: "" },
  49: { back: "" },
};

/** The nearest of the eight colours, which unlike the exact one can be read in both themes. @param {number[]} rgb */
function nearest(rgb) {
  const [low, high] = [Math.min(...rgb), Math.max(...rgb)];
  if (high - low <= high / 4) return "black";
  return NAMES[rgb.reduce((bits, level, index) => bits | (level > (low + high) / 2 ? 1 << index : 0), 0)] ?? "";
}

/** Takes a 256-colour or 24-bit colour's numbers off the list. @param {number[]} codes */
function extended(codes) {
  if (codes.shift() === 2) return nearest(codes.splice(0, 3));
  const number = codes.shift() ?? 0;
  if (number < 16) return NAMES[number % 8] ?? "";
  return number > 231 ? "black" : nearest([36, 6, 1].map((step) => Math.floor((number - 16) / step) % 6));
}

/** @param {Record<string, string>} style @param {number[]} codes */
function restyle(style, codes) {
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const name = code === 38 || code === 48 ? extended(codes) : NAMES[code % 10];
    const tens = Math.floor(code / 10);
    if (name && (tens === 3 || tens === 9)) style.colour = name;
    else if (name && (tens === 4 || tens === 10)) style.back = `on-${name}`;
    else Object.assign(style, EFFECTS[code]);
  }
}

/** A carriage return starts the line again, so a progress bar shows as its last state. @param {string} line */
function lastDrawn(line) {
  return line.split("\r").findLast((part) => part.replace(SEQUENCE, "")) ?? line;
}

/** @param {string} output */
export function terminalText(output) {
  const text = output.includes("\r") ? output.split("\n").map(lastDrawn).join("\n") : output;
  const drawn = document.createDocumentFragment();
  /** @type {Record<string, string>} */
  const style = {};
  let from = 0;
  const draw = (/** @type {number} */ to) => {
    const classes = Object.values(style).filter(Boolean).sort().join(" ");
    if (to > from) drawn.append(classes ? h("span", classes, text.slice(from, to)) : text.slice(from, to));
  };
  for (const found of text.matchAll(SEQUENCE)) {
    draw(found.index);
    from = found.index + found[0].length;
    if (found[2] === "m") restyle(style, (found[1] ?? "").split(/[;:]/).map(Number));
  }
  draw(text.length);
  return drawn;
}
