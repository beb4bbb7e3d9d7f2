// Rewrites each <time> in the browser's zone. The form "full" always has the date and the zone,
// "seconds" has those, and any other has the date only if that is not today's.
function showLocalTimes(root) {
  const formats = (showLocalTimes.formats ??= new Map());
  const now = new Date();
  for (const element of root.querySelectorAll("time")) {
    const moment = new Date(element.dateTime);
    const form = element.dataset.form;
    const options = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    if (form === "seconds") options.second = "2-digit";
    if (form === "full") Object.assign(options, { year: "numeric", timeZoneName: "short" });
    if (form === "full" || moment.toDateString() !== now.toDateString()) {
      Object.assign(options, { day: "numeric", month: "short" });
    }
    if (Math.abs(moment - now) > 300 * 86400e3) options.year = "numeric";
    const key = JSON.stringify(options);
    if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-GB", options));
    element.textContent = formats.get(key).format(moment);
  }
  for (const element of root.querySelectorAll(".zone")) {
    element.textContent = `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`;
  }
}
showLocalTimes(document);
