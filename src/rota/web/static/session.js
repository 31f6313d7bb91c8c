// Hands the session's key to the service worker, and goes on to the page that was wanted.

const { worker, back } = document.currentScript.dataset;

async function keep() {
  const registration = await navigator.serviceWorker.register(worker, { scope: "/", updateViaCache: "all" });
  const latest = registration.installing ?? registration.waiting ?? registration.active;
  while (latest.state !== "activated") {
    if (latest.state === "redundant") throw new Error("The service worker was refused.");
    await new Promise((resolve) => latest.addEventListener("statechange", resolve, { once: true }));
  }
  location.replace(back);
}

// A hard reload goes past the worker. Asking once more goes through it.
async function resume() {
  if (performance.getEntriesByType("navigation")[0].type !== "reload") return;
  await navigator.serviceWorker.ready;
  location.replace(back);
}

if (worker) keep().catch(() => (document.getElementById("no-worker").hidden = false));
else if (navigator.serviceWorker) resume();
