// Every request that a page makes.

const { csrfToken, unreachable } = document.body.dataset;

export class Problem extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export const read = (address, signal) => request(address, { signal, headers: { accept: "text/html, application/problem+json" } });

export async function act(method, address, body) {
  const headers = { "content-type": "application/json", "x-csrf-token": csrfToken };
  return JSON.parse((await request(address, { method, headers, body: JSON.stringify(body) })) || "{}");
}

export async function upload(address, file) {
  return JSON.parse(await request(address, { method: "POST", headers: { "x-csrf-token": csrfToken }, body: file }));
}

async function request(address, options) {
  let response, text;
  try {
    response = await fetch(address, options);
    text = await response.text();
  } catch {
    throw new Problem(unreachable);
  }
  if (response.ok) return text;
  if (response.status === 401 && csrfToken) signInAgain();
  // Anything but a problem comes from a proxy that stands in for a server that is down.
  const ours = response.headers.get("content-type") === "application/problem+json";
  throw ours ? new Problem(JSON.parse(text).detail, response.status) : new Problem(unreachable);
}

function signInAgain() {
  location.assign(`/login?${new URLSearchParams({ next: location.pathname + location.search })}`);
}
