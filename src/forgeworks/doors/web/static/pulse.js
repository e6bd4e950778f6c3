// Asks the server whether anything in view has changed. Not a stream: a browser allows a server only six connections.

import { announce, oneAtATime } from "./parts.js";
import { read } from "./server.js";

const BEAT_MILLISECONDS = 1000;
const SLOW_BEATS = 30;
const banner = document.getElementById("connection");
let last = banner.dataset.pulse;
let beats = 0;

const beat = oneAtATime(async () => {
  if (document.hidden) return;
  const pulse = await read("/parts/pulse").catch(() => null);
  const cameBack = last === null && pulse !== null;
  banner.textContent = pulse === null ? banner.dataset.reconnecting : "";
  if (pulse !== null && pulse !== last) announce("sessions");
  if (cameBack || ++beats % SLOW_BEATS === 0) announce("time");
  last = pulse;
});

setInterval(beat, BEAT_MILLISECONDS);
document.addEventListener("visibilitychange", beat);
addEventListener("sent", beat);
