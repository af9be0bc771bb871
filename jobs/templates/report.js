"use strict";
// What people wrote enters the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const PAGE = 5, MORE = 20, CONTEXT = 120, HOUR = 3600, WEEK = 7 * 24 * HOUR * 1000;

// Marks are kept one to a key, so that two open tabs never overwrite each other's.
const PREFIX = `harken/${data.store}/`;
const marks = new Map();
const keyOf = (post) => PREFIX + JSON.stringify([post.source, post.kind, post.id, post.text_mark]);
const markOf = (post) => marks.get(keyOf(post)) ?? {};
const levelOf = (post) => markOf(post).label ?? post.corrected;

function notice(text) {
  if (all("#notices p").some((each) => each.textContent === text)) return;
  const line = Object.assign(document.createElement("p"), { className: "notice" });
  line.textContent = text;
  one("#notices").append(line);
}

function stored(action) {
  try {
    action();
  } catch {
    notice("This browser is not keeping your marks. Download them before you close the page.");
  }
}

function loadMarks() {
  stored(() => {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith(PREFIX))) {
      marks.set(key, JSON.parse(localStorage.getItem(key)));
    }
  });
}

function mark(card, change) {
  const key = keyOf(card.post);
  const own = { ...marks.get(key), ...change, at: Date.now() };
  own.raised = card.post.called === data.levels[0] && data.levels.indexOf(own.label) > 0;
  marks.set(key, own);
  stored(() => localStorage.setItem(key, JSON.stringify(marks.get(key))));
  paint(card);
  count();
}

function download() {
  // An apostrophe keeps a spreadsheet from running an id as a formula. Harken takes it off again.
  const cell = (value) => `"${value.replace(/^[-=+@＝＋－＠]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [...marks].map(([key, { label, handled }]) => [
    ...JSON.parse(key.slice(PREFIX.length)),
    label ?? "",
    handled === undefined ? "" : handled ? "yes" : "no",
  ]);
  const lines = ["source,kind,id,text_mark,label,handled", ...rows.map((row) => row.map(cell))];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
  // Files in a folder are read in the order of their names, and the later wins.
  link.download = `labels-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.csv`;
  link.click();
}

function age(seconds) {
  const hours = Math.max(0, Date.now() / 1000 - seconds) / HOUR;
  const words = new Intl.RelativeTimeFormat("en");
  if (hours < 1) return words.format(-Math.ceil(hours * 60), "minute");
  return hours < 48 ? words.format(-Math.round(hours), "hour") : words.format(-Math.floor(hours / 24), "day");
}

function fill(element, [before, passage, after]) {
  const highlight = document.createElement("mark");
  highlight.textContent = passage;
  element.replaceChildren(...[before, passage && highlight, after].filter(Boolean));
}

function abridged([before, passage, after]) {
  const long = (text) => text.length > 2 * CONTEXT;
  return [
    long(before) ? `… ${before.slice(-CONTEXT).replace(/^\S*\s+/, "")}` : before,
    passage,
    long(after) ? `${after.slice(0, 2 * CONTEXT).replace(/\s+\S*$/, "")} …` : after,
  ];
}

function paint(card) {
  const post = card.post, short = abridged(post.text), whole = one(".whole", card);
  fill(one(".text", card), card.open ? post.text : short);
  whole.hidden = short.every((part, place) => part === post.text[place]);
  whole.textContent = card.open ? "Show less" : "Show the whole post";
  for (const button of all(".levels button", card)) {
    button.setAttribute("aria-pressed", button.value === levelOf(post));
    button.classList.toggle("called", button.value === post.called);
    button.title = button.value === post.called ? "Confirm this level" : "Correct to this level";
  }
  one(".handle", card).setAttribute("aria-pressed", Boolean(markOf(post).handled));
  card.classList.toggle("done", Boolean(markOf(post).handled));
}

function cardFor(post) {
  const card = one("#card").content.firstElementChild.cloneNode(true);
  card.post = post;
  card.dataset.id = post.id;
  const parts = [
    post.author,
    post.community,
    (post.dated ? "" : "arrived ") + age(post.time),
    post.risk === null ? "not labelled yet" : `risk\u00a0${post.risk.toFixed(2)}`,
  ];
  for (const part of parts.filter(Boolean)) {
    // Isolated, so that a name that runs from right to left cannot reorder the line.
    const own = document.createElement("bdi");
    own.textContent = part;
    one(".about", card).append(...(one(".about", card).firstChild ? [" · "] : []), own);
  }
  fill(one("h3", card), post.title);
  const unseen = post.stated_replies ? `${post.stated_replies} replies, none seen from others` : "No reply from others";
  one(".reply", card).textContent = post.answered ? "Someone has replied" : unseen;
  one(".reply", card).classList.toggle("waiting", !post.answered);
  one(".emotions", card).textContent = post.emotions.join(", ");
  if (post.link) one(".original", card).href = post.link;
  else one(".original", card).replaceWith(`Post ${post.id}`);
  paint(card);
  return card;
}

const lanes = all(".lane").map((element, place) => ({
  element, name: element.dataset.lane, tab: all("nav b")[place], posts: [],
}));

function showMore(lane, number) {
  const list = one(".posts", lane.element), more = one(".more", lane.element);
  list.append(...lane.posts.slice(list.children.length, list.children.length + number).map(cardFor));
  const left = lane.posts.length - list.children.length;
  more.hidden = !left;
  more.textContent = `Show more (${left.toLocaleString("en")} left)`;
}

// A marked post keeps its place until the next filter or reload, so that a slip can be undone.
function filter() {
  const words = one("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const community = one("#community").value;
  const kept = data.posts.filter((post) =>
    (!community || post.community === community)
    && !(one("#unanswered").checked && post.answered)
    && (one("#handled").checked || !markOf(post).handled)
    && words.every((word) => post.words.includes(word)));
  const laneOf = (post) => data.levels.includes(levelOf(post)) ? levelOf(post) : post.lane;
  for (const lane of lanes) {
    lane.posts = kept.filter((post) => laneOf(post) === lane.name);
    one(".posts", lane.element).replaceChildren();
    showMore(lane, PAGE);
  }
  count();
}

function count() {
  for (const lane of lanes) {
    const open = lane.posts.filter((post) => !markOf(post).handled);
    const waiting = open.filter((post) => !post.answered).length;
    lane.tab.textContent = open.length.toLocaleString("en");
    one("h2 .soft", lane.element).textContent = `${lane.tab.textContent} open, ${waiting.toLocaleString("en")} unanswered`;
  }
  one("#download").textContent = `Download labels (${marks.size})`;
  one("#download").disabled = !marks.size;
}

function move(card, step) {
  if (card && step > 0 && !card.nextElementSibling) {
    showMore(lanes.find((lane) => lane.element.contains(card)), MORE);
  }
  const cards = all("article");
  (card ? cards[cards.indexOf(card) + step] : cards[0])?.focus();
}

function nextLane(card) {
  const firsts = all("article:first-child");
  firsts[(firsts.indexOf(card?.parentElement.firstElementChild) + 1) % firsts.length]?.focus();
}

one("main").addEventListener("click", ({ target }) => {
  const card = target.closest("article");
  if (target.matches(".more")) showMore(lanes.find((lane) => lane.element.contains(target)), MORE);
  if (target.matches(".handle")) mark(card, { handled: !markOf(card.post).handled });
  if (target.matches(".levels button")) {
    mark(card, { label: markOf(card.post).label === target.value ? undefined : target.value });
  }
  if (target.matches(".whole")) {
    card.open = !card.open;
    paint(card);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("#search, select")) {
    if (event.key === "Escape" || event.key === "Enter") move(null, 1);
    return;
  }
  const card = event.target.closest("article");
  const press = (selector) => card && one(selector, card)?.click();
  const actions = {
    j: () => move(card, 1),
    k: () => move(card, -1),
    n: () => nextLane(card),
    c: () => card && one(".called", card) && mark(card, { label: card.post.called }),
    h: () => press(".handle"),
    e: () => press(".whole"),
    o: () => press(".original"),
    "/": () => one("#search").focus(),
  };
  const action = /^[1-9]$/.test(event.key) ? () => press(`.levels :nth-child(${event.key})`) : actions[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
});

window.addEventListener("storage", () => {
  loadMarks();
  all("article").forEach(paint);
  count();
});
one("#filters").addEventListener("input", filter);
one(".authors").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  one("#search").value = target.value;
  filter();
  one("#filters").scrollIntoView();
});
one("#all-authors")?.addEventListener("click", ({ target }) => {
  all(".authors .card").forEach((card) => (card.hidden = false));
  target.hidden = true;
});
one("#download").addEventListener("click", download);

for (const post of data.posts) {
  const parts = [post.title.join(""), post.text.join(""), post.author, post.community, post.id];
  post.words = [...parts, ...post.emotions].join(" ").toLowerCase();
}
const communities = new Set(data.posts.map((post) => post.community).filter(Boolean));
one("#community").append(...[...communities].sort().map((name) => new Option(name, name)));
if (Date.now() / 1000 - data.written > 36 * HOUR) {
  notice(`This page is stale: it was written ${age(data.written)}, and newer posts are not on it.`);
}
loadMarks();
// The sample of the lowest level is drawn anew each day, and only --labels tells the next page.
const here = new Set(data.posts.map(keyOf));
const raised = [...marks].filter(([key, own]) => own.raised && !own.handled && !here.has(key) && own.at > Date.now() - WEEK);
if (raised.length) {
  const ids = raised.map(([key]) => JSON.parse(key.slice(PREFIX.length))[2]).join(", ");
  notice(`You raised the level of posts that are not on this page, and did not mark them handled: ${ids}. Give your downloaded labels to harken report --labels.`);
}
filter();
