// Shows a chart's values at the point nearest the pointer. A chart's ".hover" area covers its plot,
// and lists in "data-readouts" each place along x with its lines of text.
const readout = document.querySelector("#readout");
const guide = document.querySelector("#guide");
const READOUT_GAP_PX = 12;
let pointer = null;

function showReadout() {
  const area = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(".hover");
  const nearest = area && nearestReadout(area);
  readout.hidden = !nearest;
  guide.hidden = !nearest;
  if (!nearest) return;

  const plot = area.getBoundingClientRect();
  guide.style.left = `${nearest.x}px`;
  guide.style.top = `${plot.top}px`;
  guide.style.height = `${plot.height}px`;

  // Labels may come from a user's log, so they are set as text and never as HTML.
  readout.textContent = nearest.lines.join("\n");
  // It stands on the side with more room, and above the pointer, where a finger does not hide it.
  const isOnTheLeft = nearest.x > plot.left + plot.width / 2;
  const left = isOnTheLeft ? nearest.x - READOUT_GAP_PX - readout.offsetWidth : nearest.x + READOUT_GAP_PX;
  const greatestLeft = document.documentElement.clientWidth - readout.offsetWidth;
  readout.style.left = `${Math.max(Math.min(left, greatestLeft), 0)}px`;
  readout.style.top = `${Math.max(pointer.y - READOUT_GAP_PX - readout.offsetHeight, 0)}px`;
}

function nearestReadout(area) {
  const plot = area.getBoundingClientRect();
  const pixelsPerUnit = plot.width / area.width.baseVal.value;
  let nearest = null;
  for (const [place, lines] of JSON.parse(area.dataset.readouts)) {
    const x = plot.left + place * pixelsPerUnit;
    const distance = Math.abs(x - pointer.x);
    if (nearest === null || distance < nearest.distance) nearest = { x, distance, lines };
  }
  return nearest;
}

function followPointer(event) {
  pointer = { x: event.clientX, y: event.clientY };
  showReadout();
}

function forgetPointer(event) {
  // A finger leaves as soon as it is lifted, and what it has tapped should stay in view.
  if (event.type === "pointerleave" && event.pointerType === "touch") return;
  pointer = null;
  showReadout();
}

document.addEventListener("pointermove", followPointer);
document.addEventListener("pointerdown", followPointer);
document.addEventListener("pointercancel", forgetPointer);
document.documentElement.addEventListener("pointerleave", forgetPointer);
document.addEventListener("scroll", showReadout);
