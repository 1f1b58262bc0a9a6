// Swaps in the HTML that the server sends as the run goes on. What the reader opened stays open.
const byId = (id) => document.getElementById(id);
let seen = document.body.dataset.seen;

function update({ summary, timeline, aside }) {
  const opened = [...document.querySelectorAll("details")].map((each) => [each.id, each.open]);
  byId("summary").innerHTML = summary;
  for (const [id, html] of Object.entries(timeline)) {
    if (byId(id)) byId(id).outerHTML = html;
    else byId("timeline").insertAdjacentHTML("beforeend", html);
  }
  for (const step of document.querySelectorAll(".step")) step.classList.toggle("aside", aside.includes(step.id));
  for (const [id, open] of opened) if (byId(id)) byId(id).open = open;
}

function listen() {
  const query = new URLSearchParams(location.search);
  query.set("after", seen);
  const events = new EventSource(`${location.pathname}/events?${query}`);
  let lost;
  events.addEventListener("update", (event) => {
    seen = event.lastEventId;
    update(JSON.parse(event.data));
  });
  events.addEventListener("end", () => events.close());
  events.onopen = () => {
    lost = clearTimeout(lost);
    byId("offline").hidden = true;
  };
  events.onerror = () => {
    // A browser retries a dropped stream by itself, but gives up after an error page from a proxy.
    const gaveUp = events.readyState === EventSource.CLOSED;
    if (gaveUp) setTimeout(listen, 5000);
    lost ??= setTimeout(() => (byId("offline").hidden = false), gaveUp ? 0 : 12000);
  };
}

function reveal() {
  const step = byId(location.hash.slice(1));
  if (step) step.open = true;
}

addEventListener("hashchange", reveal);
reveal();
if ("busy" in document.body.dataset) listen();
