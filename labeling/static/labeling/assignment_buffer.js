// The loaded assignments: finished ones, which the rater can revisit, and a few prefetched ones.

import { requestJson } from "./outbox.js";

const RETRY_MS = 3000;
const RENEW_MS = 120000;

export class AssignmentBuffer {
  constructor(config, outbox, onChange) {
    Object.assign(this, { config, outbox, onChange, version: config.rubric_version_id, progress: config.progress });
    // Assignments from earlier visits are fetched on demand.
    const history = config.history_ids.map((id) => ({ id, finished: true, counted: true }));
    this.assignments = [...history, ...config.assignments];
    this.index = config.history_ids.length;
    this.isExhausted = config.assignments.length < config.prefetch_count;
    this.lastRequestTime = Date.now();
  }

  get assignment() {
    return this.assignments[this.index];
  }

  get unfinished() {
    return this.assignments.filter((assignment) => !assignment.finished);
  }

  get ended() {
    return !this.unfinished.length && this.isExhausted && !this.stale;
  }

  // Counted locally, because the server's count excludes unsent submissions.
  get done() {
    const uncounted = this.assignments.filter(({ state, counted }) => state === "done" && !counted);
    return this.config.progress.done + uncounted.length;
  }

  get total() {
    if (this.ended) return this.done;
    return Math.max(this.progress.done + this.progress.remaining, this.done + this.unfinished.length);
  }

  find(id) {
    return this.assignments.find((assignment) => assignment.id === id);
  }

  findFirstUnfinished() {
    const index = this.assignments.findIndex((assignment) => !assignment.finished);
    return index < 0 ? this.assignments.length : index;
  }

  isOutdated({ queue, body }) {
    return queue === this.config.queue && body.scores && body.rubric_version_id !== this.version;
  }

  async load(assignment) {
    if (assignment.html !== undefined) return;
    const stored = await requestJson(`${this.config.urls.assignments}${assignment.id}/?html=true`);
    // Unsent answers are newer than the server's.
    Object.assign(assignment, { ...stored, ...assignment, counted: stored.state === "done" });
  }

  // Every lease request renews the existing leases, so they do not expire during a long read.
  renewLeases() {
    if (Date.now() - this.lastRequestTime > RENEW_MS) this.prefetch(true);
  }

  async prefetch(force = false) {
    const count = Math.max(this.config.prefetch_count - this.unfinished.length, 0);
    if (this.isFetching || !(count || force)) return;
    clearTimeout(this.timer);
    Object.assign(this, { isFetching: true, lastRequestTime: Date.now() });
    const unsent = this.outbox.storage.getAll().filter((entry) => !this.isOutdated(entry));
    const exclude = [...this.unfinished, ...unsent].map((entry) => entry.id);
    try {
      this.addBatch(await requestJson(this.config.urls.next, { count, exclude, html: true }), count);
    } catch (error) {
      this.lastError = error;
      if (error.kind !== "rejected") this.timer = setTimeout(() => this.prefetch(true), RETRY_MS);
    }
    this.isFetching = false;
    this.onChange();
    if (!this.lastError && !this.isExhausted && !this.stale) this.prefetch();
  }

  addBatch({ rubric_version_id, assignments, progress }, count) {
    this.lastError = null;
    this.stale = rubric_version_id !== this.version;
    if (this.stale) return;
    for (const assignment of assignments) {
      // An assignment is returned again if the rater discarded its submission.
      const existingIndex = this.assignments.indexOf(this.find(assignment.id));
      if (existingIndex >= 0) this.assignments.splice(existingIndex, 1);
      if (existingIndex >= 0 && existingIndex < this.index) this.index -= 1;
      this.assignments.push(assignment);
    }
    this.progress = progress;
    if (count) this.isExhausted = assignments.length < count;
  }
}
