// Keeps a page up to date with the HTML that the server sends. Every page can be read without this.
const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
const parse = (html) => new DOMParser().parseFromString(html, "text/html").body;
const NO_ANSWER = byId("offline").textContent;
const REFUSED = "This link is no longer authorised, or its page has expired, so this may be out of date.";

// Says why the page is not being kept up to date. `status` is the HTTP status, or 0 if there was no answer.
function showConnection(status) {
  byId("offline").hidden = status === 200;
  const text = [403, 404].includes(status) ? REFUSED : NO_ANSWER;
  if (byId("offline").textContent !== text) byId("offline").textContent = text;
}

// Changes only what differs, so that the reader keeps their focus, their selection and what they opened.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const rest = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const alike = (node) => node.nodeName === child.nodeName && node.id === child.id;
    const at = (child.id ? rest : rest.slice(0, 1)).findIndex(alike);
    if (at < 0) {
      old.insertBefore(child, rest[0] ?? null);
      continue;
    }
    for (const skipped of rest.splice(0, at)) skipped.remove();
    morph(rest.shift(), child);
  }
  for (const node of rest) node.remove();
}

// A page in a hidden tab asks for nothing until it is shown again.
async function pause(seconds) {
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  if (document.hidden) await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
}

async function refresh() {
  while (main.dataset.refresh) {
    await pause(main.dataset.refresh);
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
      if (response.ok) morph(main, parse(await response.text()).querySelector("main"));
      showConnection(response.status);
    } catch {
      showConnection(0);
    }
  }
}

function updateRun({ data, lastEventId }) {
  const { summary, shown, timeline, aside } = JSON.parse(data);
  morphChildren(byId("summary"), parse(summary));
  for (const remark of document.querySelectorAll(".remark")) if (!(remark.id in timeline)) remark.remove();
  for (const [id, html] of Object.entries(timeline)) {
    const element = parse(html).firstElementChild;
    if (byId(id)) morph(byId(id), element);
    else byId("timeline").append(element);
  }
  for (const step of document.querySelectorAll(".step")) step.classList.toggle("aside", aside.includes(step.id));
  Object.assign(main.dataset, { seen: lastEventId, shown });
}

// Reads one stream to its end. The browser's own retries would give up at an error page from a proxy.
async function readStream() {
  const query = new URLSearchParams(location.search);
  query.set("after", main.dataset.seen);
  query.set("shown", main.dataset.shown);
  const address = `${location.pathname}/events?${query}`;
  const events = new EventSource(address);
  let opened = false, timer;
  events.onopen = () => {
    opened = true;
    showConnection(200);
  };
  events.addEventListener("update", updateRun);
  await new Promise((resolve) => {
    events.onerror = document.onvisibilitychange = resolve;
    timer = setTimeout(resolve, 40000); // The server ends a stream well before this, unless the line is dead.
  });
  clearTimeout(timer);
  events.close();
  if (!opened && !document.hidden) showConnection(await statusOf(address));
}

// An EventSource does not tell why it failed to open.
async function statusOf(address) {
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(15000) });
    await response.body?.cancel();
    return response.status;
  } catch {
    return 0;
  }
}

async function followRun() {
  const reveal = () => byId(location.hash.slice(1))?.setAttribute("open", "");
  addEventListener("hashchange", reveal);
  reveal();
  for (;;) {
    await readStream();
    await pause(2);
  }
}

// GitHub must send the browser back the way it came, which a server behind a proxy can only guess.
function setWayBack(field) {
  field.value = JSON.stringify({ ...JSON.parse(field.value), redirect_url: new URL("setup/callback", location).href });
}

// After Back, a browser restores what was last chosen in a form, which is the filter of the page that came next.
// It does so just after this event. On any other visit, what was chosen while the page loaded must stay.
addEventListener("pageshow", (event) => {
  const isFromHistory = event.persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (isFromHistory) setTimeout(() => byId("filters")?.reset());
});

if (main.dataset.seen) followRun();
if (main.dataset.refresh) refresh();
if (byId("registration")) setWayBack(byId("registration"));
