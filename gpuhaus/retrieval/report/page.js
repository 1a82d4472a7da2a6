"use strict";
// Only one page of queries is in the document at a time. Names go in as text, never as markup.
const PER_PAGE = 20;
const { names, pictures, top: perQuery, aspect, matches } = JSON.parse(document.getElementById("data").textContent);
const control = (id) => document.getElementById(id);
const queries = Array.from({ length: matches.length / perQuery }, (_, query) => query);
const score = (query, rank) => matches[query * perQuery + Math.min(rank, perQuery - 1)][1];
const lead = (query) => score(query, 1) - score(query, 0);
const collator = new Intl.Collator(undefined, { numeric: true });
const ORDERS = {
  best: (a, b) => score(a, 0) - score(b, 0),
  worst: (a, b) => score(b, 0) - score(a, 0),
  lead: (a, b) => lead(b) - lead(a),
  name: (a, b) => collator.compare(names[a], names[b]),
};

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function image(png, alt) {
  return Object.assign(new Image(), { src: `data:image/png;base64,${png}`, alt });
}

// A move says where an image is read, so it is drawn by the inverse. Its unit is half the mean side.
function layer(index, className, move, sign) {
  const [yy, yx, y, xy, xx, x] = move.map((value) => sign * value);
  const { a, b, c, d, e, f } = new DOMMatrix([1 + xx, yx, xy, 1 + yy, x, y]).inverse();
  const made = element("div", `layer ${className}`, image(pictures[index], ""));
  made.style.transform = `translate(${(50 * e) / aspect}%, ${50 * f * aspect}%) matrix(${[a, b, c, d, 0, 0]})`;
  return made;
}

function figure(views, ...caption) {
  const boxes = views.map((children) => element("div", "view", ...children));
  return element("figure", "", element("div", "views", ...boxes), element("figcaption", "", ...caption));
}

function row(query) {
  const own = matches.slice(query * perQuery, (query + 1) * perQuery).map(([index, value, map, move], rank) => {
    const overlay = [layer(query, "of-query", move, -1), layer(index, "of-match", move, 1)];
    const views = [[image(pictures[index], "match")], overlay, [image(map, "map")]];
    return figure(views, `${rank + 1}. `, element("b", "score", value.toFixed(4)), " ", element("span", "name", names[index]));
  });
  const heading = figure([[image(pictures[query], "query")]], element("b", "query", names[query]));
  return element("section", "", heading, element("div", "matches", ...own));
}

function show(wanted) {
  const text = control("filter").value.toLowerCase();
  const chosen = queries.filter((query) => names[query].toLowerCase().includes(text)).sort(ORDERS[control("sort").value]);
  const pages = Math.max(1, Math.ceil(chosen.length / PER_PAGE));
  const page = Math.min(Math.max(Math.floor(wanted) || 1, 1), pages);
  Object.assign(control("page"), { value: page, max: pages });
  control("count").textContent = `of ${pages} (${chosen.length} of ${queries.length} queries)`;
  control("previous").disabled = page === 1;
  control("next").disabled = page === pages;
  document.querySelector("main").replaceChildren(...chosen.slice((page - 1) * PER_PAGE, page * PER_PAGE).map(row));
  scrollTo(0, 0);
}

document.body.style.setProperty("--wide", Math.min(aspect ** 2, 1));
document.body.style.setProperty("--tall", Math.min(aspect ** -2, 1));
control("sort").onchange = control("filter").oninput = () => show(1);
control("page").onchange = () => show(control("page").valueAsNumber);
control("previous").onclick = () => show(control("page").valueAsNumber - 1);
control("next").onclick = () => show(control("page").valueAsNumber + 1);
control("side").oninput = () => document.body.style.setProperty("--side", `${control("side").value}px`);
show(1);
