// Asks the server whether anything in view has changed. Not a stream: a browser allows a server only six connections.

import { announce, oneAtATime, refreshWithin, showTimes } from "./parts.js";
import { read } from "./server.js";

const BEAT_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 10_000;
const SLOW_BEATS = 30;
const banner = document.getElementById("connection");
let last = JSON.parse(banner.dataset.pulse);
let beats = 0;

const beat = oneAtATime(async () => {
  if (document.hidden) return;
  const pulse = await read("/parts/pulse", AbortSignal.timeout(PATIENCE_MILLISECONDS)).then(JSON.parse, () => null);
  const wasLost = banner.textContent !== "";
  banner.textContent = pulse ? "" : banner.dataset.reconnecting;
  if (!pulse) return;
  if (wasLost) dispatchEvent(new Event("reconnected"));
  // After a sign-in in another tab, this page's forms would be refused, and it may even be someone else's page.
  if (pulse.login !== last.login) location.reload();
  else if (wasLost || pulse.roles !== last.roles) refreshWithin(document);
  else if (pulse.sessions !== last.sessions) announce("sessions");
  if (++beats % SLOW_BEATS === 0) passTime();
  last = pulse;
});

/** For what changes with no event to tell of it, such as a file saved in VS Code, or the date. */
function passTime() {
  announce("time");
  showTimes(document);
}

setInterval(beat, BEAT_MILLISECONDS);
document.addEventListener("visibilitychange", () => document.hidden || beat().then(passTime));
// A form that leads elsewhere may have ended the login, and the way back in would then outrun it.
addEventListener("sent", ({ target }) => target.dataset.then || beat());
