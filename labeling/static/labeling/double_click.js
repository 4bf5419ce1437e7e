// An answer displays the next question under the pointer, where the second click of a double click would score it unread.

const STORAGE_KEY = "evalsite:last-click";
const ANSWER_CONTROLS = ".level, [data-action=notApplicable], [data-action=enter]";
const SAME_POSITION_PX = 30;
const DOUBLE_CLICK_MS = 500;
const NEW_ITEM_DOUBLE_CLICK_MS = 1000;

// `getItemId` identifies the displayed item. The last click is in sessionStorage because a ruling loads a new page.
export function ignoreDoubleClicks(getItemId) {
  function filterClick(event) {
    if (!event.detail) return; // activated by keyboard
    const click = { time: Date.now(), x: event.clientX, y: event.clientY, itemId: getItemId() };
    const previous = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    if (previous && event.target.closest(ANSWER_CONTROLS) && isDoubleClick(previous, click)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify(click));
    }
  }
  addEventListener("click", filterClick, { capture: true });
}

function isDoubleClick(first, second) {
  const isSamePosition = Math.hypot(second.x - first.x, second.y - first.y) < SAME_POSITION_PX;
  const isNewItem = second.itemId !== first.itemId;
  const elapsedMs = Math.abs(second.time - first.time);
  if (isSamePosition && isNewItem) return elapsedMs < NEW_ITEM_DOUBLE_CLICK_MS;
  return (isSamePosition || isNewItem) && elapsedMs < DOUBLE_CLICK_MS;
}
