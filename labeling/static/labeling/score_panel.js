// The score panel: the current criterion and the selected levels.
// `answers` maps a criterion id to a level value, or to null for "not applicable".

const DOUBLE_CLICK_MS = 200;

export class ScorePanel {
  constructor(element, onAnswer) {
    this.rows = [...element.querySelectorAll("[data-criterion]")];
    this.onAnswer = onAnswer;
    this.setAnswers({});
    let lastClick = -Infinity;
    element.addEventListener("click", (event) => {
      const row = event.target.closest("[data-criterion]");
      const button = event.target.closest("button");
      // The next criterion opens under the pointer, where a double click would score it unread.
      if (!row || !button || event.timeStamp - lastClick < DOUBLE_CLICK_MS) return;
      this.moveTo(this.rows.indexOf(row));
      if (!button.matches(".level")) return;
      lastClick = event.timeStamp;
      this.selectLevel(getLevelValue(button));
    });
  }

  get row() {
    return this.rows[this.current];
  }

  get complete() {
    return this.findFirstUnanswered() < 0;
  }

  findFirstUnanswered(from = 0) {
    return this.rows.findIndex((row, index) => index >= from && !(row.dataset.criterion in this.answers));
  }

  setAnswers(answers) {
    const ids = this.rows.map((row) => row.dataset.criterion);
    this.answers = Object.fromEntries(Object.entries(answers).filter(([id]) => ids.includes(id)));
    this.moveTo(Math.max(this.findFirstUnanswered(), 0));
  }

  moveTo(index) {
    const hadFocus = this.rows.some((row) => row.contains(document.activeElement));
    this.current = Math.min(Math.max(index, 0), this.rows.length - 1);
    this.digitBuffer = "";
    this.render();
    if (hadFocus) this.row.querySelector(".criterion-name").focus({ preventScroll: true });
  }

  // A scale with more than nine levels takes two digits, or one and Enter.
  typeDigit(digit) {
    const keys = [...this.row.querySelectorAll("[data-key]")].map((level) => level.dataset.key);
    const digits = this.digitBuffer + digit;
    const matches = keys.filter((key) => key.startsWith(digits));
    this.digitBuffer = matches.length ? digits : "";
    if (matches.length === 1 && matches[0] === digits) this.confirmDigitBuffer();
    else this.render();
  }

  confirmDigitBuffer() {
    const level = this.row.querySelector(`[data-key="${this.digitBuffer}"]`);
    if (level) this.selectLevel(getLevelValue(level));
    return Boolean(level);
  }

  selectLevel(value) {
    const { criterion, name } = this.row.dataset;
    const wasComplete = this.complete;
    const atEnd = this.current === this.rows.length - 1;
    this.answers[criterion] = value;
    const next = [this.findFirstUnanswered(this.current), this.findFirstUnanswered(), this.current + 1].find((index) => index >= 0);
    this.moveTo(next);
    // When correcting a complete item, submit only after the last criterion.
    this.onAnswer({ announcement: `${name}: ${value ?? "not applicable"}.`, isLast: this.complete && (atEnd || !wasComplete) });
  }

  // Remove the nearest answer at or above the current criterion. Return false if there is none.
  undoAnswer() {
    const index = this.rows.findLastIndex((row, rowIndex) => rowIndex <= this.current && row.dataset.criterion in this.answers);
    if (index < 0) return false;
    delete this.answers[this.rows[index].dataset.criterion];
    this.moveTo(index);
    return true;
  }

  // Convert `answers` to the API's `scores`, keyed by criterion name.
  toScores(answers) {
    return Object.fromEntries(this.rows.map(({ dataset }) => [dataset.name, answers[dataset.criterion]]));
  }

  toAnswers(scores) {
    const answered = this.rows.filter(({ dataset }) => Object.hasOwn(scores, dataset.name));
    return Object.fromEntries(answered.map(({ dataset }) => [dataset.criterion, scores[dataset.name]]));
  }

  getQuestion() {
    return this.row.querySelector(".question").textContent;
  }

  render() {
    for (const row of this.rows) {
      const answer = this.answers[row.dataset.criterion];
      row.classList.toggle("current", row === this.row);
      row.querySelector(".criterion-name").setAttribute("aria-expanded", row === this.row);
      row.querySelector(".answer").textContent = answer === undefined ? "" : (answer ?? "n/a");
      for (const level of row.querySelectorAll(".level")) {
        level.setAttribute("aria-pressed", getLevelValue(level) === answer);
        level.classList.toggle("pending", row === this.row && level.dataset.key === this.digitBuffer);
      }
    }
  }
}

function getLevelValue(level) {
  return level.dataset.value ?? null;
}
