// Keyboard shortcuts. `actions` maps each action name below, and `digit`, to a handler.

const ACTIONS = {
  u: "undo", Backspace: "undo", s: "skip", n: "note", x: "notApplicable", v: "source", "?": "help",
  k: "up", j: "down", ArrowLeft: "back", ArrowRight: "forward", Enter: "enter",
};
const DISABLED_STORAGE_KEY = "evalsite:keys-off";

export function getDigit(event) {
  if (/^\d$/.test(event.key)) return event.key;
  // On some layouts the number row gives digits only with Shift.
  return event.key in ACTIONS || event.shiftKey ? undefined : event.code.match(/^Digit(\d)$/)?.[1];
}

export function bindShortcuts(actions) {
  const toggle = document.getElementById("keys-on");
  if (toggle) {
    toggle.checked = !localStorage.getItem(DISABLED_STORAGE_KEY);
    toggle.onchange = () => (toggle.checked ? localStorage.removeItem(DISABLED_STORAGE_KEY) : localStorage.setItem(DISABLED_STORAGE_KEY, "1"));
  }
  addEventListener("keydown", (event) => {
    if (blurNoteOnCloseKey(event)) return;
    if (localStorage.getItem(DISABLED_STORAGE_KEY) || shouldIgnoreKey(event)) return;
    const digit = getDigit(event);
    const action = digit ? actions.digit : actions[ACTIONS[event.key] ?? ACTIONS[event.key.toLowerCase()]];
    if (!action) return;
    event.preventDefault();
    // Ignore auto-repeat, which would label several items.
    if (!event.repeat) action(digit);
  });
  addEventListener("click", (event) => actions[event.target.closest("[data-action]")?.dataset.action]?.());
}

function blurNoteOnCloseKey(event) {
  const closes = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
  if (event.target.id !== "note" || event.isComposing || !closes) return false;
  event.preventDefault();
  event.target.blur();
  return true;
}

function shouldIgnoreKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return true;
  const controls = event.key === "Enter" ? "a, button:not(.current .criterion-name), input, " : "";
  return event.target.matches(`${controls}textarea, select, input:not([type=checkbox])`);
}
