// The same keys as on the labelling page. A scale that needs two digits is left to Tab and Enter.

import { ignoreDoubleClicks } from "./double_click.js";
import { bindShortcuts } from "./shortcuts.js";

const clickButton = (selector) => document.querySelector(`.ruling ${selector}`)?.click();
const singleDigits = [...document.querySelectorAll("[data-key]")].every((level) => level.dataset.key.length === 1);

ignoreDoubleClicks(() => location.pathname);
bindShortcuts({
  digit: (digit) => singleDigits && clickButton(`[data-key="${digit}"]`),
  notApplicable: () => clickButton(".not-applicable"),
  note: () => document.getElementById("note")?.focus(),
});
