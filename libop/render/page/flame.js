// A flame graph. The address has the zoom as the functions that lead to it, so it holds for any
// selection in which those still call each other.

import {go, setting} from "./address.js";
import {button, el, fill, tabs} from "./dom.js";

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 2;

/**
 * @typedef {object} FlameOptions
 * @property {FlameNode} root
 * @property {number} pixels
 * @property {(node: FlameNode) => number} size
 * @property {(node: FlameNode) => string} colour
 * @property {(node: FlameNode) => string} describe
 * @property {((func: Func) => boolean) | null} matches the search, if there is one
 * @property {boolean} hasMatch whether the search finds any of the graph's functions
 * @property {string} picked a function's key
 */
/**
 * Left edge and width are parts of the whole width.
 * @typedef {object} Box
 * @property {FlameNode} node
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} left
 * @property {number} width
 * @property {HTMLElement} [element]
 */

/** @param {Box} box */
function zoomTo(box) {
    const keys = [];
    for (let at = box; at.parent && at.node.func; at = at.parent) keys.unshift(at.node.func.key);
    return keys.join("\n");
}

/**
 * The root and the zoom's functions, as far as the selection has them.
 * @param {FlameOptions} options
 */
function zoomedBoxes({root, size}) {
    /** @type {Box[]} */
    const boxes = [{node: root, parent: null, depth: 0, left: 0, width: 1}];
    for (const key of setting("zoom").split("\n")) {
        const parent = boxes[boxes.length - 1];
        const node = key && parent.node.children().find(({func}) => func && func.key === key);
        if (!node || size(node) <= 0) break;
        boxes.push({node, parent, depth: boxes.length, left: 0, width: 1});
    }
    return boxes;
}

/**
 * @param {Box} parent
 * @param {FlameOptions} options
 * @param {Box[]} boxes
 */
function addChildBoxes(parent, options, boxes) {
    const scale = parent.width / options.size(parent.node);
    let left = parent.left;
    for (const node of parent.node.children().sort((a, b) => options.size(b) - options.size(a))) {
        const box = {node, parent, depth: parent.depth + 1, left, width: options.size(node) * scale};
        if (!(box.width * options.pixels >= NARROWEST_BOX)) break;
        boxes.push(box);
        addChildBoxes(box, options, boxes);
        left += box.width;
    }
}

/**
 * @param {Box} box
 * @param {FlameOptions} options
 */
function boxElement(box, {colour, matches, picked, pixels}) {
    const {func, a, b} = box.node;
    const element = el("div", {"class": "box", "data-a": a, "data-b": b},
        box.width * pixels > 24 && (func ? func.name : "all"));
    Object.assign(element.style,
        {left: `${100 * box.left}%`, width: `${100 * box.width}%`, top: `${box.depth * ROW_HEIGHT}px`});
    if (matches && !(func && matches(func))) element.classList.add("unmatched");
    else element.style.background = colour(box.node);
    element.classList.toggle("picked", !!func && func.key === picked);
    return element;
}

/**
 * @param {string} key
 * @param {Box} from
 * @param {Box[]} boxes each is followed by all that it calls
 */
function boxForKey(key, from, boxes) {
    const row = boxes.filter(({depth}) => depth === from.depth);
    /** @type {Record<string, Box | null | undefined>} */
    const neighbours = {
        ArrowUp: from.parent,
        ArrowDown: boxes.find(({parent}) => parent === from),
        ArrowLeft: row[row.indexOf(from) - 1],
        ArrowRight: row[row.indexOf(from) + 1],
    };
    return key in neighbours ? neighbours[key] || from : null;
}

/**
 * @param {HTMLElement} graph
 * @param {Box[]} boxes
 * @param {Box} zoomed
 * @param {(box: Box) => void} point
 */
function listenToFlame(graph, boxes, zoomed, point) {
    let cursor = zoomed;
    /** @param {Event} event */
    const boxAt = (event) => boxes.find(({element}) => element === event.target);
    /** @param {Box} box */
    const enter = (box) =>
        go(box.node.func ? {zoom: zoomTo(box), function: box.node.func.key, line: ""} : {zoom: ""});
    /** @param {Box} box */
    const moveCursor = (box) => {
        if (cursor.element) cursor.element.classList.remove("cursor");
        cursor = box;
        if (cursor.element) cursor.element.classList.add("cursor");
        point(cursor);
    };
    graph.onmousemove = (event) => point(boxAt(event) || zoomed);
    graph.onmouseleave = () => point(cursor);
    graph.onclick = (event) => [boxAt(event)].forEach((box) => box && enter(box));
    graph.onkeydown = (event) => {
        const next = boxForKey(event.key, cursor, boxes);
        if (next) moveCursor(next);
        else if (event.key === "Enter") enter(cursor);
        else if (event.key === "Backspace") go({zoom: zoomTo(zoomed.parent || zoomed)});
        else return;
        if (next && next.element) next.element.scrollIntoView({block: "nearest"});
        event.preventDefault();
    };
    moveCursor(zoomed);
}

/**
 * The keys that lead to a match, by the widest boxes that have one; or null.
 * @param {FlameNode} node
 * @param {FlameOptions} options
 * @returns {string[] | null}
 */
function wayToMatch(node, options) {
    const {size, matches} = options;
    for (const child of node.children().filter(size).sort((a, b) => size(b) - size(a))) {
        const rest = child.func && matches && matches(child.func) ? [] : wayToMatch(child, options);
        if (rest && child.func) return [child.func.key, ...rest];
    }
    return null;
}

/**
 * For a search whose matches are too narrow to draw, or outside the zoom.
 * @param {FlameOptions} options
 */
function zoomToMatch(options) {
    const zoom = () => go({zoom: (wayToMatch(options.root, options) || []).join("\n")});
    return options.hasMatch && el("p", {class: "hint"}, "No match is in sight at this zoom. ",
        button("zoom-to-match", zoom, {}, "Zoom to it"));
}

export function isInverted() {
    return setting("direction") === "callers";
}

export function directionTabs() {
    return tabs("direction", [["", "Top down"], ["callers", "Bottom up"]], isInverted() ? "callers" : "",
        (direction) => go({direction, zoom: ""}));
}

/**
 * @param {FlameOptions} options
 * @returns {HTMLElement[]} the graph in its pane, and the line that describes what is pointed at
 */
export function drawFlame(options) {
    const boxes = zoomedBoxes(options);
    const zoomed = boxes[boxes.length - 1];
    const lost = zoomTo(zoomed) !== setting("zoom") ? "What you zoomed to is not in this selection. " : "";
    const graph = el("div", {"id": "flame", "tabindex": 0, "data-key": "flame", "role": "application",
        "aria-label": "Flame graph. Arrow keys move, Enter zooms in and Backspace zooms out."});
    const status = el("p", {"id": "pointed", "aria-live": "polite"});
    addChildBoxes(zoomed, options, boxes);
    for (const box of boxes) graph.append(box.element = boxElement(box, options));
    const {matches} = options;
    const [match] = boxes.filter(({node}) => matches && node.func && matches(node.func))
        .sort((a, b) => b.width - a.width);
    const hidden = !!matches && !match && zoomToMatch(options);
    const {element: target} = match || zoomed;
    if (target) target.classList.add("target");
    graph.style.height = `${(boxes.reduce((most, box) => Math.max(most, box.depth), 0) + 1) * ROW_HEIGHT}px`;
    listenToFlame(graph, boxes, zoomed, (box) => fill(status, box === zoomed && lost, options.describe(box.node)));
    return [...(hidden ? [hidden] : []),
        el("div", {"class": "scroll", "data-scroll": `flame ${zoomTo(zoomed)} ${setting("search")}`}, graph), status];
}
