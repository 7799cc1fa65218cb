// A stretch of events as lanes of bars, with arrows for wake-ups. Stalls and slow calls share it.

import {go, setting} from "./address.js";
import {button, el, hint} from "./dom.js";
import {countText, durationText} from "./format.js";

const ROW_HEIGHT = 18;
const LANE_GAP = 8;
const MOST_ZOOM = 1e6;
/** Its namespace comes from the parser, so that the page has no URL in it. */
const SVG = new DOMParser().parseFromString("<svg></svg>", "text/html").body.children[0].namespaceURI;

/**
 * The address has "part=FROM_TO", in nanoseconds from the subject's start.
 * @param {Lanes} lanes
 * @returns {[number, number]}
 */
function shownPart({start, end}) {
    const [from, to] = setting("part").split("_").map(Number);
    return from >= start && to <= end && to - from >= (end - start) / MOST_ZOOM && to > from ? [from, to] :
        [start, Math.max(end, start + 1)];
}

/**
 * The settings that show a stretch of time, with a margin.
 * @param {Lanes} lanes
 * @param {number} from
 * @param {number} to
 */
export function zoomTo({start, end}, from, to) {
    const margin = Math.max((to - from) / 4, (end - start) / MOST_ZOOM, 100);
    return {part: `${Math.round(Math.max(start, from - margin))}_${Math.round(Math.min(end, to + margin))}`};
}

/**
 * Where each lane begins, and behind those where the last one ends.
 * @param {Lanes} lanes
 */
function laneTops({names, bars}) {
    const rows = names.map(() => 1);
    for (const {lane, depth} of bars) rows[lane] = Math.max(rows[lane], depth + 1);
    const tops = [0];
    for (const count of rows) tops.push(tops[tops.length - 1] + count * ROW_HEIGHT + LANE_GAP);
    return tops;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Element[]} children
 */
function shape(tag, attributes, ...children) {
    const element = document.createElementNS(SVG, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
    element.append(...children);
    return element;
}

/**
 * @param {Arrow[]} arrows
 * @param {number[]} tops
 * @param {(time: number) => number} percent
 */
function drawArrows(arrows, tops, percent) {
    const head = shape("marker", {id: "arrow-head", orient: "auto", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6},
        shape("path", {d: "M0 0L6 3L0 6z"}));
    return shape("svg", {class: "arrows"}, head, ...arrows.map(({from, to, start, end}) => shape("line", {
        "x1": `${percent(start)}%`, "y1": tops[from + 1] - LANE_GAP / 2,
        "x2": `${percent(end)}%`, "y2": tops[to] + ROW_HEIGHT / 2, "marker-end": "url(#arrow-head)",
    })));
}

/**
 * A drag shows the time that it has covered.
 * @param {HTMLElement} track
 * @param {[number, number]} part
 */
function zoomByDrag(track, [from, to]) {
    /** @param {number} x */
    const timeAt = (x) => {
        const {left, width} = track.getBoundingClientRect();
        return Math.round(from + (to - from) * Math.max(0, Math.min(1, (x - left) / width)));
    };
    track.onpointerdown = ({clientX: first}) => {
        track.onpointerup = ({clientX: last}) => {
            const [start, end] = [timeAt(Math.min(first, last)), timeAt(Math.max(first, last))];
            if (Math.abs(last - first) > 4) go({part: `${start}_${end}`});
        };
    };
}

/**
 * @param {Lanes} lanes
 * @param {{start: number, end: number} | null} marked
 */
export function drawLanes(lanes, marked) {
    const [from, to] = shownPart(lanes);
    const tops = laneTops(lanes);
    /** @param {number} time */
    const percent = (time) => 100 * (time - from) / (to - from);
    /** @param {{start: number, end: number}} item */
    const isShown = ({start, end}) => end >= from && start <= to;
    /** @param {{start: number, end: number}} item */
    const across = ({start, end}) => {
        const left = percent(Math.max(start, from));
        return `left: ${left}%; width: ${percent(Math.min(end, to)) - left}%`;
    };
    const bars = lanes.bars.filter(isShown).map((bar) => {
        const box = el("div", {
            "class": "lane-bar", "data-kind": bar.kind,
            "title": `${bar.name} (${bar.kind}): ${durationText(bar.end - bar.start)}`,
            "style": `${across(bar)}; top: ${tops[bar.lane] + bar.depth * ROW_HEIGHT}px`,
        }, bar.name);
        box.onclick = () => go(bar.place < 0 ? zoomTo(lanes, bar.start, bar.end) : {place: bar.place, step: ""});
        return box;
    });
    const track = el("div", {class: "lane-track", style: `height: ${tops[tops.length - 1]}px`},
        marked && isShown(marked) && el("div", {class: "lane-mark", style: across(marked)}),
        ...bars, drawArrows(lanes.arrows.filter(isShown), tops, percent));
    zoomByDrag(track, [from, to]);
    /** @param {number} time */
    const timeText = (time) => `${time < 0 ? "-" : ""}${durationText(Math.abs(time))}`;
    return el("div", {id: "lanes"},
        el("div", {class: "lane-names"}, ...lanes.names.map((name, lane) =>
            el("div", {style: `height: ${tops[lane + 1] - tops[lane]}px`}, name))),
        el("div", {}, track,
            el("div", {class: "lane-axis"}, el("span", {}, timeText(from)),
                setting("part") ? button("whole", () => go({part: ""}), {class: "link"}, "Show all of it") :
                    el("span", {}, "Drag to zoom"),
                el("span", {}, timeText(to))),
            lanes.leftOut > 0 &&
                hint(`This leaves out the ${countText(lanes.leftOut, "shortest bars")}; the Chrome trace has all.`)));
}
