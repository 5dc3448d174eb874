// The work, which the server holds: sending changes to it, and showing what comes back.
import { $, say } from "parcella/dom";
import { get, post } from "parcella/served";

// Milliseconds before the tables are asked for. Computing them would slow down a next stroke.
const [PAUSE, PAUSE_AFTER_STROKE] = [300, 2500];

export class Session extends EventTarget {
  queue = Promise.resolve();
  tables = Promise.resolve();
  waiting = 0;

  constructor(page, result) {
    super();
    Object.assign(this, { page, work: result.work });
  }

  // `result.slots` is HTML from the report's own templates, which escape all text.
  async show(result, pause = PAUSE) {
    const { slots = {}, work, layers } = result;
    const scrolled = $("domains").scrollTop;
    for (const [id, html] of Object.entries(slots)) $(id).innerHTML = html;
    $("domains").scrollTop = scrolled;
    this.work = work;
    const isNew = (more) => !layers.some((it) => it.group === more.group && it.name === more.name);
    this.dispatchEvent(new Event("change"));
    await this.page.present(result, [...layers, ...work.layers.filter(isNew)]);
    this.planTables(pause);
  }

  planTables(pause) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.tables = this.tables.then(() => this.addTables());
    }, pause);
  }

  async addTables() {
    if ($("parts").firstChild || this.waiting) return;
    try {
      const result = await get("tables");
      const isCurrent = result.work.revision >= this.work.revision && !this.waiting;
      if (isCurrent) await this.show(result);
    } catch (error) {
      $("parts").textContent = `The tables cannot be shown. ${error.message}`;
    }
  }

  // One change at a time, in order. Resolves to the server's answer, or to nothing if it refused.
  send(path, change, doing) {
    this.waiting++;
    this.queue = this.queue.then(async () => {
      report(`${doing}…`);
      document.body.classList.add("busy");
      try {
        const result = await post(path, { ...change, revision: this.work.revision });
        await this.show(result, change.action === "stroke" ? PAUSE_AFTER_STROKE : PAUSE);
        this.reportState();
        if (result.remark) say(result.remark, 10);
        return result;
      } catch (error) {
        await this.recover(error);
      } finally {
        document.body.classList.toggle("busy", --this.waiting > 0);
      }
    });
    return this.queue;
  }

  edit(change, doing = "Working") {
    return this.send("edit", change, doing);
  }

  async recover(error) {
    if (error.isConflict) await get("result").then((result) => this.show(result), console.error);
    this.planTables(PAUSE);
    report(error.message, true);
  }

  reportState() {
    report(this.work.unsaved ? "Unsaved changes" : "No unsaved changes");
  }
}

export function report(sentence, failed = false) {
  $("status").textContent = sentence;
  $("status").classList.toggle("failed", failed);
}
