// The page's data, and what its reader has decided. Names go into the page as text, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const idOf = (a, b) => `${Math.min(a, b)}-${Math.max(a, b)}`;
const picturesOf = (id) => id.split("-").map(Number);
const addressOf = (view) => data.embedded[view] ?? data.address.replace("{}", view);

const pairs = new Map(data.pairs.map((pair) => [idOf(pair.a, pair.b), pair]));
const pairsOf = new Map(Object.keys(data.sizes).map((picture) => [Number(picture), []]));
for (const [id, pair] of [...pairs].sort(([, p], [, q]) => q.twin - p.twin || p.score - q.score)) {
  pair.id = id;
  pairsOf.get(pair.a).push(pair);
  pairsOf.get(pair.b).push(pair);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) made.append(child);
  return made;
}

const nameOf = (picture) => element("span", { className: "name" }, data.pictures[picture].name);

// A decision is true for twins and false for strangers. The report was made with those that are given.
const given = new Map(data.given.map(([a, b, answer]) => [idOf(a, b), Boolean(answer)]));
const decisions = new Map(given);
const STORED = "gpuhaus:";

function loadDecisions() {
  const byKey = new Map(Object.entries(data.pictures).map(([picture, { key }]) => [key, Number(picture)]));
  for (const item of Object.keys(localStorage).filter((each) => each.startsWith(STORED))) {
    const [a, b] = item.slice(STORED.length).split(":").map((key) => byKey.get(key));
    if (a === undefined || b === undefined) continue;
    const id = idOf(a, b);
    const { answer, inPlaceOf } = JSON.parse(localStorage.getItem(item));
    // A table that has changed since is the later word.
    if (given.has(id) && given.get(id) !== inPlaceOf) continue;
    if (answer === undefined) decisions.delete(id);
    else decisions.set(id, answer);
  }
}

function inStorage(work) {
  try {
    work();
  } catch {
    byId("unkept").hidden = false;
  }
}

function decide(id, answer) {
  if (answer === undefined) decisions.delete(id);
  else decisions.set(id, answer);
  const item = STORED + picturesOf(id).map((picture) => data.pictures[picture].key).sort().join(":");
  inStorage(() => localStorage.setItem(item, JSON.stringify({ answer, inPlaceOf: given.get(id) })));
}

function saveDecisions() {
  inStorage(loadDecisions); // another tab may have added some
  const cell = (picture) => `"${data.pictures[picture].cell.replaceAll('"', '""')}"`;
  const rows = [...decisions].map(([id, answer]) => [...picturesOf(id).map(cell), answer ? "yes" : "no"]);
  // The byte order mark tells a spreadsheet that it is UTF-8.
  const table = new Blob([`\ufeffa,b,similar\n${rows.sort().join("\n")}\n`], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(table), download: "decisions.csv" }).click();
}

function stateOf(id) {
  if (decisions.has(id)) return decisions.get(id) ? "accepted" : "rejected";
  return pairs.get(id)?.twin ? "twins" : "not twins";
}

function stateLabel(id) {
  const label = element("span", { className: `state ${stateOf(id)}` }, stateOf(id));
  label.dataset.state = id;
  return label;
}

inStorage(loadDecisions);
