// Adds the half of the session that is not in the cookie; see halves.py. It keeps nothing but its own address.

const key = new URLSearchParams(location.search).get("key");

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));

addEventListener("fetch", (event) => {
  const { request } = event;
  const url = new URL(request.url);
  if (url.origin !== location.origin || url.pathname.startsWith("/static/") || url.searchParams.has("session_key")) return;
  // Sent again from here, another site's form would pass for ours.
  if (request.method !== "GET" && !request.referrer.startsWith(`${location.origin}/`)) return;
  if (request.headers.get("accept") === "text/event-stream") {
    // A stream goes past us, because a browser stops a worker long before the stream ends.
    url.searchParams.set("session_key", key);
    return event.respondWith(Response.redirect(url));
  }
  const headers = new Headers(request.headers);
  headers.set("Rota-Session-Key", key);
  event.respondWith(fetch(new Request(request, { headers })));
});
