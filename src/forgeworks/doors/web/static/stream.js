// A live stream that goes on from its last event, whatever interrupts it.

const RETRY_MILLISECONDS = 1000;

export function follow(address, after, { onOpen, onFrame, onLost }) {
  let source;

  function connect() {
    source?.close();
    // A browser allows six connections to a server, which tabs in the background would use up.
    if (document.hidden) return;
    source = new EventSource(`${address}?after=${after}`);
    source.onopen = onOpen;
    source.onerror = recover;
    source.onmessage = ({ data, lastEventId }) => {
      after = lastEventId || after;
      onFrame(JSON.parse(data));
    };
  }

  async function recover() {
    source.close();
    await onLost();
    setTimeout(connect, RETRY_MILLISECONDS);
  }

  document.addEventListener("visibilitychange", connect);
  addEventListener("reconnected", connect); // a connection that the network dropped can look open for ever
  connect();
}
