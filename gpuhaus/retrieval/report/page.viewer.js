// One pair, large. Both panes show the same share of their picture, round the same point.
const FLICKER_MILLISECONDS = 550;
const MOST_ZOOM = 40;
const viewer = { pair: null, mode: "", zoom: 1, x: 0.5, y: 0.5, timer: 0 };
const panes = [byId("first"), byId("second")];

function layer(view, properties = {}) {
  return element("img", { src: addressOf(view), alt: "", ...properties });
}

function movedLayer(pair) {
  if (pair.regions) return layer(`${pair.a}-${pair.b}`);
  const made = layer(pair.b);
  made.style.transform = `matrix(${pair.matrix})`;
  return made;
}

function regionBox([left, top, right, bottom], rank) {
  const box = element("div", { className: "region" }, element("b", {}, rank + 1));
  box.style.cssText = `left: ${left}px; top: ${top}px; width: ${right - left}px; height: ${bottom - top}px`;
  return box;
}

function fillPane(pane, picture, ...layers) {
  const [width, height] = (pane.size = data.sizes[picture]);
  pane.firstChild.style.cssText = `width: ${width}px; height: ${height}px`;
  pane.firstChild.replaceChildren(...layers);
}

const fitOf = (pane) => 0.98 * Math.min(pane.clientWidth / pane.size[0], pane.clientHeight / pane.size[1]);

function placePanes() {
  if (!viewer.pair) return;
  for (const pane of panes.filter((each) => !each.hidden)) {
    const scale = viewer.zoom * fitOf(pane);
    const left = pane.clientWidth / 2 - scale * viewer.x * pane.size[0];
    const top = pane.clientHeight / 2 - scale * viewer.y * pane.size[1];
    pane.firstChild.style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
    pane.firstChild.style.setProperty("--scale", scale);
  }
}

function lookAt(x, y, zoom) {
  const within = (value, least, most) => Math.min(Math.max(value, least), most);
  Object.assign(viewer, { x: within(x, 0, 1), y: within(y, 0, 1), zoom: within(zoom, 1, MOST_ZOOM) });
  if (viewer.zoom === 1) Object.assign(viewer, { x: 0.5, y: 0.5 });
  placePanes();
}

function panBy(pane, across, down, factor = 1) {
  const scale = viewer.zoom * fitOf(pane);
  lookAt(viewer.x + across / scale / pane.size[0], viewer.y + down / scale / pane.size[1], viewer.zoom * factor);
}

const zoomBy = (factor) => lookAt(viewer.x, viewer.y, viewer.zoom * factor);

function regionButton([left, top, right, bottom, kind], rank) {
  const [width, height] = data.sizes[viewer.pair.a];
  const zoom = Math.min(0.6 * width / (right - left), 0.6 * height / (bottom - top), 8);
  const onclick = () => lookAt((left + right) / 2 / width, (top + bottom) / 2 / height, zoom);
  return element("button", { onclick, title: `Ink ${kind}` }, rank + 1);
}

function keyFor({ a, b }, mode) {
  const entry = (...children) => element("span", {}, children);
  const swatch = (kind) => element("span", { className: `swatch ${kind}` });
  if (mode !== "marks") return [entry("First: ", nameOf(a)), entry("Second: ", nameOf(b))];
  return [
    entry(swatch("lost"), "ink only in ", nameOf(a)),
    entry(swatch("gained"), "ink only in ", nameOf(b)),
    entry(swatch(""), "the same in both"),
  ];
}

function startFlicker(second) {
  const turn = () => {
    second.hidden = !second.hidden;
    [...byId("key").children].forEach((entry, side) => entry.classList.toggle("away", second.hidden === Boolean(side)));
  };
  turn();
  viewer.timer = setInterval(turn, FLICKER_MILLISECONDS);
}

function showLayers(pair, mode) {
  clearInterval(viewer.timer);
  byId("key").replaceChildren(...keyFor(pair, mode));
  panes[1].hidden = mode !== "beside";
  byId("fade").hidden = mode !== "fade";
  const second = movedLayer(pair);
  if (mode === "marks") {
    const marks = layer(`${pair.a}-${pair.b}m`);
    fillPane(panes[0], pair.a, layer(pair.a, { className: "pale" }), marks, ...pair.regions.map(regionBox));
  } else if (mode === "beside") {
    fillPane(panes[0], pair.a, layer(pair.a));
    if (pair.twin) fillPane(panes[1], pair.a, second);
    else fillPane(panes[1], pair.b, layer(pair.b));
  } else {
    fillPane(panes[0], pair.a, layer(pair.a), second);
  }
  if (mode === "flicker") startFlicker(second);
  if (mode === "fade") (byId("fade").oninput = () => (second.style.opacity = byId("fade").value))();
}

function showVerdict() {
  const { id, score, twin, turn, mirrored } = viewer.pair;
  const move = [mirrored && "mirrored", Math.abs(turn) > 2 && `turned by ${Math.abs(turn)}°`].filter(Boolean);
  const moved = twin && move.length ? ` The second is ${move.join(" and ")}.` : "";
  byId("verdict").replaceChildren(element("b", {}, stateLabel(id)), `: difference ${score.toFixed(2)}, where 0 is identical.${moved}`);
  byId("accept").setAttribute("aria-pressed", decisions.get(id) === true);
  byId("reject").setAttribute("aria-pressed", decisions.get(id) === false);
}

function showPair(pair, wantedMode) {
  const usual = pair.regions ? "marks" : "beside";
  const mode = ["flicker", "fade", "beside"].includes(wantedMode) ? wantedMode : usual;
  if (pair !== viewer.pair) Object.assign(viewer, { zoom: 1, x: 0.5, y: 0.5 });
  Object.assign(viewer, { pair, mode });
  if (!byId("viewer").open) byId("viewer").showModal();
  for (const button of byId("modes").children) {
    button.setAttribute("aria-pressed", button.dataset.mode === mode);
    button.disabled = button.dataset.mode === "marks" && !pair.regions;
  }
  const regions = (pair.regions ?? []).map(regionButton);
  byId("regions").replaceChildren(...(regions.length ? ["Go to difference", ...regions] : []));
  showVerdict();
  showLayers(pair, mode);
  placePanes();
}

function hidePair() {
  clearInterval(viewer.timer);
  viewer.pair = null;
  byId("viewer").close();
}

for (const pane of panes) {
  pane.onpointerdown = (event) => {
    pane.setPointerCapture(event.pointerId);
    pane.held = event;
  };
  pane.onpointerup = pane.onpointercancel = () => (pane.held = null);
  pane.onpointermove = (event) => {
    if (pane.held?.pointerId !== event.pointerId) return;
    panBy(pane, pane.held.clientX - event.clientX, pane.held.clientY - event.clientY);
    pane.held = event;
  };
  pane.onwheel = (event) => {
    event.preventDefault();
    const factor = Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 100) / 400);
    const { left, top, width, height } = pane.getBoundingClientRect();
    const share = viewer.zoom < MOST_ZOOM ? 1 - 1 / factor : 0; // keeps the point under the mouse still
    panBy(pane, share * (event.clientX - left - width / 2), share * (event.clientY - top - height / 2), factor);
  };
  new ResizeObserver(placePanes).observe(pane);
}
matchMedia("print").addEventListener("change", placePanes);
byId("larger").onclick = () => zoomBy(1.5);
byId("smaller").onclick = () => zoomBy(1 / 1.5);
byId("whole").onclick = () => zoomBy(0);
