"use strict";
// What people wrote enters the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const PAGE = 5, MORE = 20, CONTEXT = 120, HOUR = 3600;

// Marks are kept one to a key, so that two open tabs never overwrite each other's.
const PREFIX = `harken/${data.store}/`;
const marks = new Map();
const keyOf = (post) => PREFIX + JSON.stringify([post.source, post.kind, post.id, post.text_mark]);
const markOf = (post) => marks.get(keyOf(post)) ?? {};

// A mark has two decisions, each with its time. Each counts unless --labels gave a newer one.
const hasOwnLevel = (post) => markOf(post).labelAt >= (post.label_decided_at ?? 0);
const hasOwnHandled = (post) => markOf(post).handledAt >= (post.handled_decided_at ?? 0);
const levelOf = (post) => (hasOwnLevel(post) ? markOf(post).label : post.corrected);
const isHandled = (post) => hasOwnHandled(post) && markOf(post).handled;
const laneOf = (post) => (data.levels.includes(levelOf(post)) ? levelOf(post) : post.uncorrected_lane);
const isAbove = (level, other) => data.levels.indexOf(level) > data.levels.indexOf(other);
const isRaised = (post) => isAbove(levelOf(post), post.raised_above);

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

// A page of Harken 0.1.0 keeps only `at`, the time of a mark's last change.
function withTimes(own) {
  if (own.at === own.labelAt || own.at === own.handledAt) return own;
  const hasHandled = own.handled !== undefined;
  // A mark with neither decision is what the undoing of a level left.
  const hasLevel = own.label !== undefined || own.labelAt !== undefined || !hasHandled;
  return { ...own, labelAt: hasLevel ? own.at : undefined, handledAt: hasHandled ? own.at : undefined };
}

function loadMarks() {
  stored(() => {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith(PREFIX))) {
      marks.set(key, withTimes(JSON.parse(localStorage.getItem(key))));
    }
  });
}

// A decision is newer than the ones that it replaces, even if somebody's clock is wrong.
const timeAfter = (...times) => Math.max(Date.now(), ...times.map((time) => (time ?? 0) + 1));

function setLevel(card, label) {
  const at = timeAfter(markOf(card.post).labelAt, card.post.label_decided_at);
  mark(card, { label, labelAt: at, at, raised: isAbove(label, card.post.raised_above) });
}

// A second press undoes the first, and gives back any other level that the page came with.
function toggleLevel(card, level) {
  const post = card.post;
  const isUndo = hasOwnLevel(post) && markOf(post).label === level;
  const before = post.corrected === level ? null : post.corrected;
  setLevel(card, isUndo ? before : level);
}

function toggleHandled(card) {
  const at = timeAfter(markOf(card.post).handledAt, card.post.handled_decided_at);
  mark(card, { handled: !isHandled(card.post), handledAt: at, at });
}

function mark(card, change) {
  const key = keyOf(card.post);
  marks.set(key, { ...marks.get(key), ...change });
  stored(() => localStorage.setItem(key, JSON.stringify(marks.get(key))));
  paint(card);
  count();
}

function download() {
  // An apostrophe keeps a spreadsheet from running an id as a formula. Harken takes it off again.
  const cell = (value) => `"${value.replace(/^[-=+@＝＋－＠]/, "'$&").replaceAll('"', '""')}"`;
  const time = (at) => (at === undefined ? "" : new Date(at).toISOString());
  const rows = [...marks].map(([key, { label, handled, labelAt, handledAt }]) => [
    ...JSON.parse(key.slice(PREFIX.length)),
    label ?? "",
    handled === undefined ? "" : handled ? "yes" : "no",
    time(labelAt),
    time(handledAt),
  ]);
  const header = "source,kind,id,text_mark,label,handled,label_decided_at,handled_decided_at";
  const lines = [header, ...rows.map((row) => row.map(cell))];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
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
    button.classList.toggle("called", button.value === card.lane);
    button.title = button.value === card.lane ? "Confirm this level" : "Correct to this level";
  }
  one(".handle", card).setAttribute("aria-pressed", isHandled(post));
  card.classList.toggle("done", isHandled(post));
}

function replyNote(post) {
  if (post.answered) return "Someone has replied";
  if (post.has_reply) return "Edited, with no reply seen since";
  return post.stated_replies ? `${post.stated_replies} replies, none seen from others` : "No reply from others";
}

// Why a post is in a higher lane than the model would put it in.
function reasonFor(post) {
  if (isRaised(post)) return "Raised by hand";
  return post.was_higher && !levelOf(post) ? `Was ${post.uncorrected_lane} before an edit, a reply or a new model` : "";
}

function cardFor(post) {
  const card = one("#card").content.firstElementChild.cloneNode(true);
  card.post = post;
  // "Confirm" is for the lane that the card stands in, so that it can never lower a post.
  card.lane = laneOf(post);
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
  one(".reason", card).textContent = reasonFor(post);
  one(".reply", card).textContent = replyNote(post);
  one(".reply", card).classList.toggle("waiting", !post.answered);
  one(".emotions", card).textContent = post.emotions.join(", ");
  if (post.link) one(".original", card).href = post.link;
  else one(".original", card).replaceWith(`Post ${post.id}`);
  paint(card);
  return card;
}

const lanes = all(".lane").map((element, place) => ({
  element,
  name: element.dataset.lane,
  isUrgent: element.classList.contains("red"),
  tab: all("nav b")[place],
  posts: [],
  filteredOut: [],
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
  const hideAnswered = one("#unanswered").checked;
  const showHandled = one("#handled").checked;
  for (const lane of lanes) {
    const matches = (post) =>
      (!community || post.community === community)
      && !(hideAnswered && post.answered && !lane.isUrgent && !isRaised(post))
      && words.every((word) => post.words.includes(word));
    const posts = data.posts.filter((post) => laneOf(post) === lane.name && (showHandled || !isHandled(post)));
    posts.sort((first, second) => isRaised(second) - isRaised(first) || (second.risk ?? 2) - (first.risk ?? 2));
    lane.posts = posts.filter(matches);
    lane.filteredOut = posts.filter((post) => !matches(post));
    one(".posts", lane.element).replaceChildren();
    showMore(lane, PAGE);
  }
  count();
}

function clearFilters() {
  one("#search").value = "";
  one("#community").value = "";
  one("#unanswered").checked = false;
  filter();
}

// A lane that a filter has emptied must never read as if nobody were waiting in it.
function count() {
  const number = (value) => value.toLocaleString("en");
  let urgentHidden = 0;
  for (const lane of lanes) {
    const open = lane.posts.filter((post) => !isHandled(post));
    const hidden = lane.filteredOut.filter((post) => !isHandled(post)).length;
    const waiting = open.filter((post) => !post.answered).length;
    lane.tab.textContent = number(open.length) + (hidden ? ` of ${number(open.length + hidden)}` : "");
    one("h2 .soft", lane.element).textContent = `${lane.tab.textContent} open, ${number(waiting)} unanswered`;
    if (lane.isUrgent) urgentHidden += hidden;
  }
  one("#filtered").hidden = !urgentHidden;
  one("#filtered span").textContent = `The filters hide ${number(urgentHidden)} of the most urgent posts.`;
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

one("main").addEventListener("click", ({ target, detail: clicks }) => {
  // The second half of a double tap would undo the first.
  if (clicks > 1 && target.closest(".actions")) return;
  const card = target.closest("article");
  if (target.matches(".more")) showMore(lanes.find((lane) => lane.element.contains(target)), MORE);
  if (target.matches(".handle")) toggleHandled(card);
  if (target.matches(".levels button")) toggleLevel(card, target.value);
  if (target.matches(".whole")) {
    card.open = !card.open;
    paint(card);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("#search, select")) {
    if (event.key === "Escape" && event.target.matches("#search")) {
      event.target.value = "";
      filter();
    }
    if (event.key === "Escape" || event.key === "Enter") move(null, 1);
    return;
  }
  const card = event.target.closest("article");
  const press = (selector) => card && one(selector, card)?.click();
  const actions = {
    j: () => move(card, 1),
    k: () => move(card, -1),
    n: () => nextLane(card),
    c: () => card && one(".called", card) && setLevel(card, card.lane),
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
one("#clear").addEventListener("click", clearFilters);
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
const given = new Set(data.label_times);
const raised = [...marks].filter(([key, own]) => own.raised && !own.handled && !here.has(key) && !given.has(own.labelAt));
if (raised.length) {
  const ids = raised.map(([key]) => JSON.parse(key.slice(PREFIX.length))[2]).join(", ");
  notice(`You raised the level of posts that are not on this page, and did not mark them handled: ${ids}. To bring them back, download your labels and have the page written again with --labels.`);
}
filter();
