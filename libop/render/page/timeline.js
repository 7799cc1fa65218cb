// The timeline: cost over time, with marks, loads, stalls and slow calls. It selects the time range.

import {adjust, go} from "./address.js";
import {axisTicks, edgePositions, marks, nearestEdge, positionOf, stretches, timeText} from "./axis.js";
import {button, el, swatch} from "./dom.js";
import {weightText} from "./format.js";
import {isWholeTime, profile, rangeSettings} from "./selection.js";
import {entryOf} from "./sums.js";

const LABEL_ROWS = 2;
const LABEL_HEIGHT = 17;
const SNAP_PIXELS = 10;
const MOST_MODULES = 5;

/**
 * @param {HTMLElement} element
 * @param {number} left
 * @param {number} [right]
 */
function placed(element, left, right) {
    element.style.left = `${100 * left}%`;
    if (right !== undefined) element.style.width = `${100 * (right - left)}%`;
    return element;
}

/** @typedef {{name: string, colour: string, weights: Float64Array}} Layer */

/** @param {Iterable<number>} values */
function largest(values) {
    return [...values].reduce((a, b) => Math.max(a, b), 0);
}

/**
 * The busiest modules, lowest so that they have a level base, and then all else by its kind.
 * @param {Sums} sums
 */
function timelineLayers({steps}) {
    /** @type {Record<string, string>} */
    const others = {module: "other modules", kernel: "kernel", user: "programs", label: "other"};
    const kinds = Object.keys(others);
    /** @type {Map<string, Layer>} */
    const layers = new Map();
    [...steps].map(([binary, weights]) => ({binary, weights, sum: weights.reduce((a, b) => a + b, 0)}))
        .filter(({sum}) => sum > 0)
        .sort((a, b) => kinds.indexOf(a.binary.kind) - kinds.indexOf(b.binary.kind) || b.sum - a.sum)
        .forEach(({binary, weights}, rank) => {
            const name = binary.kind === "module" && rank < MOST_MODULES ? binary.name : others[binary.kind];
            const layer = entryOf(layers, name,
                () => ({name, colour: binary.colour, weights: new Float64Array(weights.length)}));
            weights.forEach((weight, at) => layer.weights[at] += weight);
        });
    return [...layers.values()];
}

/**
 * A bar's height is its cost for each second. The sliver that a mark cuts off has too few samples
 * to set the scale.
 * @param {Layer[]} layers
 */
function drawBars(layers) {
    const seconds = profile.steps.map(([start, end]) => (end - start) / 1e9);
    const rates = seconds.map((length, at) => layers.reduce((sum, {weights}) => sum + weights[at], 0) / length);
    const sliver = largest(seconds) / 10;
    const peak = largest(rates.filter((_, at) => seconds[at] >= sliver)) || largest(rates);
    const bars = profile.steps.flatMap(([start, end], at) => rates[at] <= 0 ? [] : [placed(
        el("div", {class: "step", style: `height: ${Math.min(100, 100 * rates[at] / peak)}%`},
            ...layers.filter(({weights}) => weights[at] > 0).map(({colour, weights}) =>
                el("div", {style: `flex: ${weights[at] / seconds[at] / rates[at]}; background: ${colour}`}))),
        positionOf(start), positionOf(end))]);
    return {bars, peak};
}

/**
 * What is live at the end of each step, on a scale of its own. Format 2 does not tell when its frees were.
 * @param {Sums} sums
 */
function drawLevels({gains, scope}) {
    const signs = scope.model.paths.map(({detail}) => detail.signs);
    const hasTimes = signs.some(({held}) => held < 0) || !signs.some(({live, leaked}) => live < 0 && !leaked);
    let sum = 0;
    const live = hasTimes ? [...gains].map((gain) => sum += gain) : [];
    const most = largest(live);
    const levels = most <= 0 ? [] : live.map((bytes, at) => placed(
        el("div", {class: "level", title: `${weightText(Math.max(0, bytes), "bytes")} live`,
            style: `height: ${100 * Math.max(0, bytes) / most}%`}),
        positionOf(profile.steps[at][0]), positionOf(profile.steps[at][1])));
    return {levels, most};
}

/**
 * @param {Sums} sums
 * @param {Layer[]} layers
 * @param {number} peak
 * @param {number} mostLive
 * @param {boolean} slowCalls whether any is drawn
 */
function drawCaption({scope, unit}, layers, peak, mostLive, slowCalls) {
    return el("div", {id: "caption"},
        ...layers.map(({name, colour}) => el("span", {}, swatch(colour), name)),
        slowCalls && el("span", {}, swatch("var(--slow)"), "stall or slow call"),
        peak > 0 && el("span", {}, `Full height is ${weightText(peak, unit)} a second.`),
        mostLive > 0 && el("span", {}, `The line is what is live, up to ${weightText(mostLive, unit)}.`),
        isWholeTime(scope) ? el("span", {class: "last"}, "Drag to select a time.") :
            button("whole-time", () => go({from: "", to: ""}), {class: "last"},
                `${timeText(profile.steps[scope.from][0])} to ${timeText(profile.steps[scope.to - 1][1])}: clear`));
}

/**
 * From a mark to the next.
 * @param {number} edge
 */
function rangeFromMark(edge) {
    const next = marks.find((mark) => mark.edge > edge);
    return rangeSettings(Math.min(edge, profile.steps.length - 1), next ? next.edge : profile.steps.length);
}

/**
 * Marks get their labels first. What has no room keeps its line, whose tooltip names it.
 * @param {number} pixels
 */
function drawMoments(pixels) {
    /** @type {number[][][]} */
    const taken = Array.from({length: LABEL_ROWS}, () => []);
    const drawn = new Set();
    return [...marks, ...profile.moments.filter(({kind}) => kind !== "mark")].flatMap((moment, number) => {
        const text = moment.kind === "mark" ? moment.text : `${moment.kind} ${moment.text}`.trim();
        const [x, width] = [positionOf(moment.time) * pixels, Math.min(180, 7 * text.length + 10)];
        const left = x + width > pixels ? x - width : x;
        const row = taken.findIndex((spans) => spans.every(([from, to]) => left >= to || left + width <= from));
        const spot = `${moment.kind} ${Math.round(x / 3)}`;
        if (row < 0 && drawn.has(spot)) return [];
        const attributes = {class: left < x ? "before" : "", title: `${text} at ${timeText(moment.time)}`};
        const label = number < marks.length ?
            button(`mark-${number}`, () => go(rangeFromMark(marks[number].edge)), attributes, text) :
            el("span", attributes, text);
        drawn.add(spot);
        if (row >= 0) taken[row].push([left, left + width]);
        return [placed(el("div", {class: `moment ${moment.kind}`, title: attributes.title,
            style: `top: ${(row < 0 ? LABEL_ROWS : row) * LABEL_HEIGHT}px`}, row >= 0 && label), x / pixels)];
    });
}

/** @param {(SlowCall | Stall)[]} calls */
function drawSlowCallTicks(calls) {
    return calls.slice(0, 200).filter(({time}) => stretches.some(({start, end}) => time >= start && time <= end))
        .map(({time, elapsed, symbol}) => placed(
            el("div", {class: "slow", title: `${symbol} took ${weightText(elapsed, "nanoseconds")}`}),
            positionOf(time), positionOf(time + elapsed)));
}

/**
 * @param {HTMLElement} track
 * @param {(from: number, to: number) => void} show
 * @param {Scope} scope
 */
function listenToDrags(track, show, scope) {
    /** @param {PointerEvent} event */
    const positionAt = (event) => (event.clientX - track.getBoundingClientRect().left) / track.clientWidth;
    /** @param {number} position */
    const snap = (position) => {
        const near = marks.map(({edge}) => ({edge, away: Math.abs(edgePositions[edge] - position)}))
            .filter(({away}) => away * track.clientWidth < SNAP_PIXELS).sort((a, b) => a.away - b.away);
        return near.length ? near[0].edge : nearestEdge(position);
    };
    /** @type {(a: number, b: number) => [number, number]} A click selects the step under it. */
    const rangeBetween = (a, b) => {
        const [from, to] = [snap(Math.min(a, b)), snap(Math.max(a, b))];
        const step = edgePositions.slice(1, -1).filter((position) => position <= a).length;
        return from < to && Math.abs(a - b) * track.clientWidth > 3 ? [from, to] : [step, step + 1];
    };
    track.onpointerdown = (down) => {
        if (down.button) return;
        const start = positionAt(down);
        track.setPointerCapture(down.pointerId);
        track.onpointermove = (event) => show(...rangeBetween(start, positionAt(event)));
        track.onpointerup = (event) => go(rangeSettings(...rangeBetween(start, positionAt(event))));
    };
    track.onpointercancel = () => {
        track.onpointermove = track.onpointerup = null;
        show(scope.from, scope.to);
    };
}

/**
 * @param {KeyboardEvent} event
 * @param {Scope} scope
 */
function moveRangeByKey(event, {from, to}) {
    const count = profile.steps.length;
    const move = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
    if (Math.abs(move) !== 1) return;
    event.preventDefault();
    if (event.shiftKey) adjust(rangeSettings(from, Math.max(from + 1, Math.min(count, to + move))));
    else if (to - from === count) go(move > 0 ? rangeSettings(0, 1) : rangeSettings(count - 1, count));
    else if (from + move >= 0 && to + move <= count) adjust(rangeSettings(from + move, to + move));
}

/**
 * Selects the next or the previous stretch between marks.
 * @param {Scope} scope
 * @param {boolean} forward
 */
export function stepThroughMarks({from, to}, forward) {
    const starts = [...new Set([0, ...marks.map(({edge}) => edge)])].filter((edge) => edge < profile.steps.length);
    const whole = to - from === profile.steps.length;
    const candidates = starts.filter((edge) => whole || (forward ? edge > from : edge < from));
    if (candidates.length) go(rangeFromMark(candidates[forward ? 0 : candidates.length - 1]));
}

/**
 * @param {Sums} sums
 * @param {(SlowCall | Stall)[]} slowCalls
 * @param {number} pixels
 */
export function drawTimeline(sums, slowCalls, pixels) {
    if (!profile.steps.length) return [];
    const shades = [el("div", {class: "shade"}), el("div", {class: "shade"})];
    /** @type {(from: number, to: number) => void} */
    const show = (from, to) => {
        placed(shades[0], 0, edgePositions[from]);
        placed(shades[1], to ? positionOf(profile.steps[to - 1][1]) : 1, 1);
    };
    const gaps = stretches.slice(1).map(({left}, at) =>
        placed(el("div", {class: "gap", title: "Nothing was recorded"}), stretches[at].right, left));
    const layers = timelineLayers(sums);
    const {bars, peak} = drawBars(layers);
    const {levels, most} = drawLevels(sums);
    const slow = drawSlowCallTicks(slowCalls);
    const track = el("div", {"id": "track", "tabindex": 0, "data-key": "track", "role": "application",
        "aria-label": "Timeline. Drag to select a time. Arrow keys move it, and with Shift resize it."},
    ...bars, ...levels, ...gaps, ...slow, ...shades);
    show(sums.scope.from, sums.scope.to);
    listenToDrags(track, show, sums.scope);
    track.onkeydown = (event) => moveRangeByKey(event, sums.scope);
    track.style.marginTop = `${profile.moments.length ? LABEL_ROWS * LABEL_HEIGHT : 0}px`;
    const ticks = axisTicks(pixels).map(({position, text}) => placed(el("span", {}, text), position));
    return [el("div", {id: "chart"}, track, ...drawMoments(pixels), el("div", {id: "axis"}, ...ticks)),
        drawCaption(sums, layers, peak, most, slow.length > 0)];
}
