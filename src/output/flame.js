// Zoom, search and the idle fold for flame.c's graphs. Names reach the page only as textContent.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const MIN_LABEL_COLUMNS = 4;
const SEARCH_WIDTH = 240;
const ROUNDING = 1e-5; // of positions, which are in percent

const page = document.documentElement;
const graph = document.getElementById("frames");
const details = document.getElementById("details");
const margin = graph.x.baseVal.value;

const frames = Array.from(graph.children, (group) => {
    const [title, rect, label] = group.children;
    const tooltip = title.textContent;
    const start = parseFloat(rect.getAttribute("x"));
    const end = start + parseFloat(rect.getAttribute("width"));
    const name = tooltip.slice(0, tooltip.lastIndexOf(" ("));
    return { group, rect, label, tooltip, name, start, end, y: rect.y.baseVal.value };
});
const root = frames[0];
const fold = frames.find((frame) => frame.group.classList.contains("fold"));
const help = `Click a frame to zoom in${fold ? ", or [idle] to unfold it" : ""}. Esc resets, / searches.`;
let zoomed = root;
let unfolded = false;

// The file has idle time folded. This gives a position's true share of the time.
function unfold(position) {
    if (!fold) return position;
    const idle = parseFloat(graph.dataset.idle);
    if (position <= fold.start) return (position / fold.start) * (100 - idle);
    return 100 - ((100 - position) / (100 - fold.start)) * idle;
}

function setAttributes(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
}

function addElement(parent, namespace, name, attributes) {
    return parent.appendChild(setAttributes(document.createElementNS(namespace, name), attributes));
}

const searchBox = addElement(page, SVG, "foreignObject", { y: 8, width: SEARCH_WIDTH, height: 28 });
const searchField = addElement(searchBox, HTML, "input", {
    id: "search",
    type: "search",
    placeholder: "Search for text or /regex/",
    style: "box-sizing: border-box; width: 100%; height: 26px",
});
const matched = addElement(page, SVG, "text", { id: "matched", y: 52, "text-anchor": "end" });

function measureCharacter() {
    const ruler = addElement(page, SVG, "text", {});
    ruler.textContent = "0".repeat(100);
    const width = ruler.getComputedTextLength() / 100;
    ruler.remove();
    return width;
}

function fitLabel({ label, end, figure }, room) {
    const whole = [label + figure, label, "\u2026" + end].find((text) => Array.from(text).length <= room);
    if (whole) return whole;
    return room < MIN_LABEL_COLUMNS ? "" : Array.from(end).slice(0, room - 1).join("") + "\u2026";
}

function draw() {
    const pageWidth = window.innerWidth - (page.height.baseVal.value > window.innerHeight ? 16 : 0);
    const graphWidth = Math.max(pageWidth - 2 * margin, 1);
    page.removeAttribute("viewBox");
    page.setAttribute("width", pageWidth);
    graph.setAttribute("width", graphWidth);
    searchBox.setAttribute("x", pageWidth - margin - SEARCH_WIDTH);
    matched.setAttribute("x", pageWidth - margin);

    const characterWidth = measureCharacter();
    const place = unfolded ? unfold : (position) => position;
    const span = place(zoomed.end) - place(zoomed.start);
    for (const frame of frames) {
        const start = Math.max(frame.start, zoomed.start);
        const end = Math.min(frame.end, zoomed.end);
        const hidden = end - start < ROUNDING || (!unfolded && frame.group.classList.contains("folded"));
        frame.group.classList.toggle("hidden", hidden);
        frame.group.classList.toggle("caller", frame.y > zoomed.y);
        if (hidden) continue;
        const x = (place(start) - place(zoomed.start)) / span;
        const width = (place(end) - place(start)) / span;
        setAttributes(frame.rect, { x: `${100 * x}%`, width: `${100 * width}%` });
        frame.label.setAttribute("x", `${100 * x}%`);
        const room = (width * graphWidth - 2 * frame.label.getAttribute("dx")) / characterWidth;
        frame.label.textContent = fitLabel(frame.group.dataset, Math.floor(room));
    }
}

function zoom(frame) {
    if (frame === fold && zoomed === root) unfolded = !unfolded;
    zoomed = frame === fold ? root : frame;
    draw();
}

function reset() {
    unfolded = false;
    zoom(root);
}

// Plain text by default, since names are full of brackets, stars and bars.
function matcher(query) {
    if (/^\/.+\/$/.test(query)) {
        try {
            const pattern = new RegExp(query.slice(1, -1));
            return (name) => pattern.test(name);
        } catch {
            return () => false;
        }
    }
    return (name) => query !== "" && name.toLowerCase().includes(query.toLowerCase());
}

function search() {
    const matches = matcher(searchField.value);
    const found = frames.filter((frame) =>
        frame.group.classList.toggle("match", frame !== root && matches(frame.name)));
    // A match above another one adds nothing.
    let covered = 0;
    let reached = 0;
    for (const frame of found.sort((a, b) => a.start - b.start)) {
        covered += Math.max(unfold(frame.end) - unfold(Math.max(frame.start, reached)), 0);
        reached = Math.max(reached, frame.end);
    }
    matched.textContent = searchField.value ? `Matched: ${covered.toFixed(1)}%` : "";
}

function onKey(event) {
    const typing = event.target === searchField;
    if (event.key === "Escape") {
        searchField.value = "";
        searchField.blur();
        search();
        reset();
    } else if ((event.key === "/" && !typing) || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
        event.preventDefault();
        searchField.focus();
    }
}

for (const frame of frames) {
    frame.group.addEventListener("click", () => zoom(frame));
    frame.group.addEventListener("mouseenter", () => (details.textContent = frame.tooltip));
    frame.group.addEventListener("mouseleave", () => (details.textContent = help));
}
document.getElementById("background").addEventListener("click", reset);
searchField.addEventListener("input", search);
window.addEventListener("keydown", onKey);
window.addEventListener("resize", draw);
details.textContent = help;
draw();
// In a tall graph, the wide frames are at the bottom.
details.scrollIntoView({ block: "end" });
