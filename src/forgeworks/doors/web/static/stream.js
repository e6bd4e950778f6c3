// A live stream that goes on from its last event, whatever interrupts it.

const RETRY_MILLISECONDS = 1000;

/** `onLost` resolves to whether it is worth trying again. */
export function follow(address, after, { onFrame, onLost }) {
  let source;

  function connect() {
    source?.close();
    // A browser allows six connections to a server, which tabs in the background would use up.
    if (document.hidden) return;
    source = new EventSource(`${address}?after=${after}`);
    source.onerror = recover;
    source.onmessage = ({ data, lastEventId }) => {
      after = lastEventId || after;
      onFrame(JSON.parse(data));
    };
  }

  async function recover() {
    source.close();
    if (await onLost()) setTimeout(connect, RETRY_MILLISECONDS);
  }

  document.addEventListener("visibilitychange", connect);
  connect();
}
