// The vertical force on each plate over the last few seconds.

import { on } from "../device.js";
import { h, redraw } from "../dom.js";
import { card, pill } from "../widgets.js";

const WINDOW_S = 4;
const GRID_N = 500;
const AXIS_PX = 52;
const PAD_PX = 9;
const SILENCE_MS = 1000; // traces come 20 times a second
const COLOURS = 4;

export const plateColour = (index) => `plate-${index % COLOURS}`;

function drawGrid(pen, width, topN, y, colour) {
  pen.font = `11px ${getComputedStyle(pen.canvas).fontFamily}`;
  pen.textAlign = "right";
  const step = GRID_N * Math.ceil(topN / GRID_N / 4);
  for (let force = 0; force <= topN; force += step) {
    pen.fillStyle = colour("--line");
    pen.fillRect(AXIS_PX, Math.round(y(force)), width, 1);
    pen.fillStyle = colour("--muted");
    pen.fillText(`${force} N`, AXIS_PX - 8, y(force) + 4);
  }
}

function drawPlate(pen, forces, x, y, colour) {
  pen.beginPath();
  forces.forEach((force, index) => pen.lineTo(x(forces.length - 1 - index), y(force)));
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: 2, lineJoin: "round" });
  pen.stroke();
  pen.lineTo(x(0), y(0));
  pen.lineTo(x(forces.length - 1), y(0));
  pen.globalAlpha = 0.12;
  pen.fill();
  pen.globalAlpha = 1;
}

function draw(canvas, plates, points) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(name);
  const topN = GRID_N * Math.ceil(Math.max(2 * GRID_N, ...plates.flat()) / GRID_N);
  const x = (age) => width - (age / points) * (width - AXIS_PX);
  const y = (force) => height - PAD_PX - (force / topN) * (height - 2 * PAD_PX);
  drawGrid(pen, width, topN, y, colour);
  for (const [plate, forces] of plates.entries())
    drawPlate(pen, forces, x, y, colour(`--${plateColour(plate)}`));
}

// Kept across pages, so that a chart starts full.
const recent = { plates: [], points: 1 };
let canvas, frame, silence;

function paint() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(
    () => canvas?.isConnected && draw(canvas, recent.plates, recent.points),
  );
}

function become(plates) {
  if (plates.length !== recent.plates.length) redraw();
  recent.plates = plates;
  paint();
}

on("trace", ({ rate_hz, fz_n }) => {
  recent.points = Math.round(WINDOW_S * rate_hz);
  become(
    fz_n.map((forces, plate) => [...(recent.plates[plate] ?? []), ...forces].slice(-recent.points)),
  );
  // Clear the chart if the traces stop, or it would go on showing a foot on the plate.
  clearTimeout(silence);
  silence = setTimeout(() => become([]), SILENCE_MS);
});

function legend({ plates }) {
  if (!plates.length) return pill("rejected", "No signal");
  // With more plates than colours, a key could not tell them apart.
  if (plates.length > COLOURS) return h("span", { class: "legend" }, `${plates.length} plates`);
  const key = (_, plate) => h("span", { class: plateColour(plate) }, `Plate ${plate + 1}`);
  return h("div", { class: "row legend" }, plates.map(key));
}

export function tracesCard() {
  const ondrawn = (element) => {
    canvas = element;
    paint();
  };
  const chart = h("canvas", { role: "img", "aria-label": "Vertical force on each plate", ondrawn });
  return card(`Vertical force, last ${WINDOW_S} s`, legend(recent), chart);
}
