// Keeps a page up to date with the HTML that the server sends. Every page can be read without this.
const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
const parse = (html) => new DOMParser().parseFromString(html, "text/html").body;
const setOnline = (online) => (byId("offline").hidden = online);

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
      setOnline(response.ok);
    } catch {
      setOnline(false);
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
  const events = new EventSource(`${location.pathname}/events?${query}`);
  let opened = false, timer;
  events.onopen = () => setOnline((opened = true));
  events.addEventListener("update", updateRun);
  await new Promise((resolve) => {
    events.onerror = document.onvisibilitychange = resolve;
    timer = setTimeout(resolve, 40000); // The server ends a stream well before this, unless the line is dead.
  });
  clearTimeout(timer);
  events.close();
  if (!document.hidden) setOnline(opened);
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

if (main.dataset.seen) followRun();
if (main.dataset.refresh) refresh();
if (byId("registration")) setWayBack(byId("registration"));
