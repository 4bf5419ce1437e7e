// Submissions from an earlier visit may be unsent even if no item is left.

import { Outbox } from "./outbox.js";
import { renderSaveStatus } from "./status.js";

const { owner } = JSON.parse(document.getElementById("config").textContent);
const outbox = new Outbox(owner, () => renderSaveStatus(outbox));
outbox.flush();
