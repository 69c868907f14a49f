/**
 * Turns a run's events into the blocks that its page shows. It has no DOM.
 *
 * The server's folded transcript and the raw events give the same blocks, which is why a page that followed a run
 * equals one that is opened afterwards.
 */

/** @typedef {{cursor: number, run_id?: string, kind: string, at: string, data: Record<string, any>}} LogEvent */
/** @typedef {{key: string, type: string, data: Record<string, any>, text: string, cut: boolean, at: string, endedAt?: string}} Block */

/** As much as the server's fold keeps, in code points. */
export const OUTPUT_KEPT = 16 * 1024;
const TEXT_PER_BLOCK = 64 * 1024;
const MOST_BLOCKS = 2000;
const MOST_TEXT = 512 * 1024;

/** Families of events that update one block, and the field that says which. @type {Record<string, string>} */
const SUBJECTS = { tool: "tool_id", approval: "approval_id", child: "child_id", task: "task_id" };

export class Transcript {
  constructor(truncated = false) {
    /** @type {Map<string, Block>} */
    this.blocks = new Map();
    /** Keys of the blocks that came or changed since the view last looked. @type {Set<string>} */
    this.changed = new Set();
    /** The newest data of each kind that replaces the one before. @type {Record<string, any>} */
    this.latest = {};
    /** The server left out the start of the run. The log has it. */
    this.truncated = truncated;
    /** The run is too long for a page. */
    this.overflowed = false;
    /** @type {Block | undefined} */
    this.last = undefined;
    this.prose = 0;
  }

  /** @param {LogEvent} event */
  add(event) {
    const { kind, data } = event;
    const [family = "", verb] = kind.split(".");
    if (["plan.updated", "usage.updated", "run.reconciling", "screen.updated"].includes(kind)) this.latest[kind] = data;
    else if (verb === "delta") this.say(family, event);
    else if (kind === "tool.output") this.print(this.block(`tool:${data.tool_id}`, family, event), data);
    else if (family !== "run") {
      const subject = data[SUBJECTS[family] ?? ""];
      const block = subject
        ? this.block(`${family}:${subject}`, family, event)
        : this.block(`${event.cursor}`, kind, event);
      Object.assign(block.data, data, { event: kind });
      if (verb === "finished") block.endedAt = event.at;
    }
  }

  /** @param {string} key @param {string} type @param {LogEvent} event */
  block(key, type, event) {
    let block = this.blocks.get(key);
    if (!block) {
      block = this.last = { key, type, data: {}, text: "", cut: false, at: event.at };
      this.blocks.set(key, block);
      this.trim();
    }
    this.changed.add(key);
    return block;
  }

  /** Long text goes on in a new block, so that drawing its end never costs more than one block. @param {string} type @param {LogEvent} event */
  say(type, event) {
    let rest = String(event.data.text);
    for (let part = 0; rest; part++) {
      const open = this.last?.type === type && this.last.text.length < TEXT_PER_BLOCK ? this.last.key : undefined;
      const block = this.block(open ?? `${event.cursor}.${part}`, type, event);
      let room = TEXT_PER_BLOCK - block.text.length;
      if ((rest.codePointAt(room - 1) ?? 0) > 0xffff) room++;
      block.text += rest.slice(0, room);
      this.prose += Math.min(room, rest.length);
      rest = rest.slice(room);
    }
  }

  /** @param {Block} block @param {Record<string, any>} data */
  print(block, data) {
    block.data.tool_id = data.tool_id;
    block.text += data.text;
    block.cut ||= data.omitted > 0;
    // A code point may take two units. `outputOf` makes the exact cut.
    if (block.text.length > 4 * OUTPUT_KEPT) {
      block.text = block.text.slice(-2 * OUTPUT_KEPT);
      block.cut = true;
    }
  }

  trim() {
    for (const block of this.blocks.values()) {
      if (this.blocks.size <= MOST_BLOCKS && this.prose <= MOST_TEXT) return;
      this.blocks.delete(block.key);
      this.changed.delete(block.key);
      if (block.type !== "tool") this.prose -= block.text.length;
      this.overflowed = true;
    }
  }
}

/** The end of a tool's output, from the start of a line. @param {Block} block */
export function outputOf(block) {
  const points = block.text.length > OUTPUT_KEPT ? [...block.text] : [];
  const cut = block.cut || points.length > OUTPUT_KEPT;
  const text = points.length ? points.slice(-OUTPUT_KEPT).join("") : block.text;
  return { cut, text: cut ? text.replace(/^[^\n]{0,500}\n(?=.)/s, "") : text };
}
