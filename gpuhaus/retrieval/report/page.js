// The lists. The address holds the view, the filter and the open pair; the history holds the scroll.
const PAIRS_SHOWN = 6;
const main = document.querySelector("main");
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/\s+/g, " ").trim();
const counted = (count, what) => `${count.toLocaleString()} ${what}${count === 1 ? "" : "s"}`;
const collator = new Intl.Collator(undefined, { numeric: true });
const byName = (a, b) => collator.compare(data.pictures[a].name, data.pictures[b].name);
const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const grouped = new Set(data.groups.flatMap(([, members]) => members));
const alone = data.queries.filter((picture) => !grouped.has(picture)).sort(byName);
for (const picture of Object.values(data.pictures)) picture.folded = folded(picture.name);

function pairButton(id, ...words) {
  const pair = pairs.get(id);
  const score = pair ? `, ${pair.score.toFixed(2)}` : "";
  const properties = { className: "pair", disabled: !pair, onclick: () => go({ pair: id }) };
  const button = element("button", properties, element("span", {}, words), element("span", {}, stateLabel(id), score));
  button.dataset.pair = id;
  return button;
}

const bothNames = (a, b) => [nameOf(a), " and ", nameOf(b)];
const otherIn = (pair, picture) => (pair.a === picture ? pair.b : pair.a);

function thumbnail(picture) {
  const [best] = pairsOf.get(picture);
  const image = element("img", { loading: "lazy", decoding: "async", alt: "", src: addressOf(`${picture}s`) });
  if (best) image.onclick = () => go({ pair: best.id });
  return element("figure", {}, image, element("figcaption", {}, data.pictures[picture].name));
}

// An item has the pictures that the filter may find it by, its pairs, and a way to draw it.
const listedOnce = new Set();

function groupItem([number, members]) {
  const inside = new Set(members);
  const isOwn = (pair) => (pair.twin || (inside.has(pair.a) && inside.has(pair.b))) && !listedOnce.has(pair) && listedOnce.add(pair);
  const own = members.flatMap((picture) => pairsOf.get(picture).filter(isOwn)).sort((p, q) => q.score - p.score);
  const draw = () => {
    const buttons = own.map((pair) => pairButton(pair.id, ...bothNames(pair.a, pair.b)));
    const rest = buttons.splice(PAIRS_SHOWN);
    return element("section", { className: members.length > 4 ? "card wide" : "card" },
      element("h2", {}, `Group ${number}: ${counted(members.length, "picture")}`),
      element("div", { className: "prints" }, [...members].sort(byName).map(thumbnail)),
      buttons,
      rest.length ? element("details", {}, element("summary", {}, counted(rest.length, "more pair")), rest) : []);
  };
  return { pictures: [...members, ...own.flatMap((pair) => [pair.a, pair.b])], pairs: own, draw };
}

function aloneItem(picture) {
  const nearest = pairsOf.get(picture).slice(0, 1);
  const draw = () => element("section", { className: "card" },
    element("div", { className: "prints" }, thumbnail(picture)),
    nearest.map((pair) => pairButton(pair.id, pair.twin ? "Like one of a group, but not the others: " : "Nearest: ", nameOf(otherIn(pair, picture)))));
  return { pictures: [picture, ...pairsOf.get(picture).map((pair) => otherIn(pair, picture))], pairs: nearest, draw };
}

function decisionItem(id) {
  const undo = () => {
    decide(id, undefined);
    showList();
  };
  const draw = () => element("section", { className: "card decision" },
    pairButton(id, ...bothNames(...picturesOf(id))), element("button", { onclick: undo }, "Undo"));
  return { pictures: picturesOf(id), pairs: pairs.has(id) ? [pairs.get(id)] : [], draw };
}

const groupItems = data.groups.map(groupItem);
const aloneItems = alone.map(aloneItem);
const VIEWS = {
  twins: { title: "Groups of twins", items: () => groupItems, none: "No twins were found." },
  alone: { title: "No twin", items: () => aloneItems, none: "Every picture has a twin." },
  decided: {
    title: "Your decisions",
    items: () => [...decisions.keys()].map(decisionItem),
    none: "You have not yet accepted or rejected a pair.",
    advice: "This browser keeps your decisions. To have the groups follow them, save them, and make the report again with --decisions decisions.csv.",
  },
  missing: {
    title: "Not compared",
    items: () => data.leftOut.map((text) => ({ text, pictures: [], pairs: [], draw: () => element("p", {}, text) })),
    none: "Every file was compared.",
  },
};
const currentView = () => (Object.hasOwn(VIEWS, place().view) ? place().view : data.groups.length ? "twins" : "alone");
let listed = { view: null, text: null, pairs: [] };

function itemsIn(view, text) {
  const has = (picture) => data.pictures[picture].folded.includes(text);
  const found = VIEWS[view].items().filter((item) => item.pictures.some(has) || folded(item.text ?? "").includes(text));
  // A picture's own card goes before those on which it is only a match.
  return text && view === "alone" ? found.sort((p, q) => has(q.pictures[0]) - has(p.pictures[0])) : found;
}

function showTabs() {
  for (const tab of byId("tabs").children) {
    const { view } = tab.dataset;
    tab.textContent = `${VIEWS[view].title} (${itemsIn(view, listed.text).length.toLocaleString()})`;
    tab.setAttribute("aria-pressed", view === listed.view);
  }
  byId("save").disabled = !decisions.size && !given.size;
}

function showList() {
  const view = currentView();
  const text = folded(place().find ?? "");
  const items = itemsIn(view, text);
  listed = { view, text, pairs: [...new Set(items.flatMap((item) => item.pairs))] };
  const none = text ? `No name here contains “${place().find.trim()}”.` : VIEWS[view].none;
  const words = items.length ? VIEWS[view].advice : none;
  const list = element("div", {}, words ? element("p", { role: "status" }, words) : [], items.map((item) => item.draw()));
  main.dataset.view = view;
  main.replaceChildren(...list.childNodes);
  showTabs();
}

function showNeighbours(pair) {
  const at = listed.pairs.indexOf(pair);
  for (const [id, next] of [["previous", listed.pairs[at - 1]], ["next", listed.pairs[at + 1]]]) {
    byId(id).disabled = !next;
    byId(id).onclick = () => go({ pair: next.id }, true);
  }
  const others = [pair.a, pair.b].flatMap((picture) => {
    const buttons = pairsOf.get(picture).filter((each) => each !== pair).slice(0, PAIRS_SHOWN).map((each) =>
      element("button", { onclick: () => go({ pair: each.id }) }, nameOf(otherIn(each, picture)), ": ", stateLabel(each.id)));
    return buttons.length ? element("span", { className: "set" }, `The ${picture === pair.a ? "first" : "second"} beside`, buttons) : [];
  });
  byId("others").replaceChildren(...others);
}

function rememberScroll() {
  if (byId("viewer").open) return;
  const cards = main.children;
  let card = 0;
  for (let step = 2 ** 20; step >= 1; step /= 2) {
    if (cards[card + step]?.getBoundingClientRect().top <= 0) card += step;
  }
  history.replaceState({ card, top: scrollY ? cards[card]?.getBoundingClientRect().top : undefined }, "");
}

function restoreScroll() {
  const { card, top } = history.state ?? {};
  if (top === undefined || !main.children[card]) return scrollTo(0, 0);
  const settle = () => scrollBy(0, (main.children[card]?.getBoundingClientRect().top ?? top) - top);
  settle();
  requestAnimationFrame(() => requestAnimationFrame(settle)); // cards take their true height once they show
}

function show() {
  const { find = "", pair, mode } = place();
  if (byId("filter").value !== find) byId("filter").value = find;
  const last = viewer.pair;
  if (!pairs.has(pair)) hidePair();
  const isStale = listed.view === "decided" && last;
  if (isStale || listed.view !== currentView() || listed.text !== folded(find)) {
    showList();
    restoreScroll();
  }
  if (pairs.has(pair)) {
    showNeighbours(pairs.get(pair));
    showPair(pairs.get(pair), mode);
  } else if (last) {
    main.querySelector(`[data-pair="${last.id}"]`)?.focus();
  }
}

function go(changes, inPlace = false) {
  rememberScroll();
  const wanted = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  const scroll = "view" in changes || "find" in changes ? null : history.state;
  history[inPlace ? "replaceState" : "pushState"](scroll, "", `#${new URLSearchParams(wanted)}`);
  show();
}

function answer(isTwin) {
  const { id } = viewer.pair;
  decide(id, decisions.get(id) === isTwin ? undefined : isTwin);
  for (const label of document.querySelectorAll(`[data-state="${id}"]`)) label.replaceWith(stateLabel(id));
  showVerdict();
  showTabs();
}

const KEYS = { y: "accept", n: "reject", ArrowLeft: "previous", ArrowRight: "next", "+": "larger", "=": "larger", "-": "smaller" };
document.onkeydown = (event) => {
  const id = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  const isForSlider = event.target === byId("fade") && event.key.startsWith("Arrow");
  if (viewer.pair && id && !isForSlider && !event.ctrlKey && !event.metaKey && !event.altKey) byId(id).click();
};
byId("viewer").oncancel = byId("close").onclick = (event) => {
  event.preventDefault();
  go({ pair: "" });
};
byId("accept").onclick = () => answer(true);
byId("reject").onclick = () => answer(false);
byId("save").onclick = saveDecisions;
byId("filter").oninput = () => go({ find: byId("filter").value }, true);
for (const button of byId("modes").children) button.onclick = () => go({ mode: button.dataset.mode }, true);
for (const view of Object.keys(VIEWS)) {
  const tab = element("button", { onclick: () => go({ view }) });
  tab.dataset.view = view;
  byId("tabs").append(tab);
}

let scrollTimer = 0;
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(rememberScroll, 100);
});
addEventListener("popstate", () => {
  clearTimeout(scrollTimer);
  show();
});
addEventListener("beforeprint", () => {
  for (const image of main.querySelectorAll("img")) image.loading = "eager";
  for (const details of main.querySelectorAll("details")) details.open = true;
});
history.scrollRestoration = "manual";

const missing = data.leftOut.length ? " Some files were not compared." : "";
byId("summary").textContent = `Twins were found for ${(data.queries.length - alone.length).toLocaleString()} of ${counted(data.queries.length, "picture")}.${missing}`;
show();
