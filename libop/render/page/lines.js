// The table of source lines. For waits, interrupts off and memory these are the rows of kp_report.

import {setting} from "./address.js";
import {el} from "./dom.js";
import {durationText} from "./format.js";
import {countColumns, shareColumn, weightColumn} from "./functions.js";
import {searchMatcher} from "./shell.js";
import {MEMORY_SIGNS, addAmount, entryOf, noAmount} from "./sums.js";
import {drawTable} from "./table.js";

const WAKERS_NAMED = 3;

/**
 * @typedef {object} Place
 * @property {Site} site
 * @property {string} kind
 * @property {Amount} amount
 * @property {number} longest
 * @property {Record<string, Amount>} memory
 * @property {Map<string, Amount>} wakers
 */

/**
 * As kp_site_text().
 * @param {Site} site
 */
function siteText({func, line}) {
    return line ? `${func.name} (${line})` : func.name;
}

/**
 * @param {Stack[]} stacks
 * @returns {Place[]} the heaviest first
 */
function placesOf(stacks) {
    /** @type {Map<string, Place>} */
    const places = new Map();
    for (const stack of stacks) {
        const {own, kind, role, waker} = stack.path;
        const place = entryOf(places, `${own.func.id} ${kind} ${own.line}`, () => ({
            site: own, kind, amount: noAmount(), longest: 0, wakers: new Map(),
            memory: {allocated: noAmount(), live: noAmount(), leaked: noAmount()},
        }));
        addAmount(place.amount, stack);
        place.longest = Math.max(place.longest, stack.longest);
        for (const [name, signs] of Object.entries(MEMORY_SIGNS)) {
            addAmount(place.memory[name], stack, signs[role] || 0);
        }
        // As in profile/query/places.c: with a count of 0, it ended a wait that was counted while it was open.
        const woken = {count: Math.max(stack.count, 1), weight: 0};
        if (waker) addAmount(entryOf(place.wakers, siteText(waker), noAmount), woken);
    }
    return [...places.values()].sort((a, b) => b.amount.weight - a.amount.weight);
}

/** @param {Place} place */
function wakersText({wakers, kind}) {
    const named = [...wakers].sort((a, b) => b[1].count - a[1].count).slice(0, WAKERS_NAMED)
        .map(([name, {count}]) => `${name} x${count}`).join(", ");
    const more = wakers.size > WAKERS_NAMED ? ` and ${wakers.size - WAKERS_NAMED} more` : "";
    return `${named && ["mutex", "rwsem"].includes(kind) ? "held by " : ""}${named}${more}`;
}

/** @type {Record<string, Column<Place>>} */
const PLACE_COLUMNS = {
    func: {key: "function", title: "Function", text: ({site}) => site.func.name,
        colour: ({site}) => site.func.binary.colour},
    line: {key: "line", title: "Line", text: ({site}) => site.line},
    source: {key: "source", title: "Source", text: ({site}) => site.text},
    kind: {key: "kind", title: "Kind", text: ({kind}) => kind},
    longest: {key: "longest", title: "Longest", value: ({longest}) => longest,
        text: ({longest}) => durationText(longest)},
    wakers: {key: "wakers", title: "Woken by", text: wakersText},
};

/**
 * @param {Sums} sums
 * @param {Place[]} places
 * @returns {Column<Place>[]}
 */
function placeColumns(sums, places) {
    const {measure} = sums.scope.model.data;
    const {func, line, source, kind, longest, wakers} = PLACE_COLUMNS;
    /** @type {Column<Place>[]} */
    const figures = [
        shareColumn(sums, "share", "Share", (place) => place.amount.weight),
        weightColumn(sums, "cost", "Total", (place) => place.amount.weight),
        ...countColumns(sums, (/** @type {Place} */ place) => place.amount.count),
    ];
    if (measure === "irqs-off") return [...figures, longest, func, line, source];
    if (measure === "waits") return [...figures, longest, kind, func, line, wakers];
    return [...figures, func, line, ...(places.some((place) => place.kind) ? [kind] : []), source];
}

/**
 * A free whose allocation was lost would make a sum negative.
 * @param {Sums} sums
 */
function memoryTable(sums) {
    /** @param {string} name @returns {(place: Place) => number} */
    const bytes = (name) => (place) => Math.max(0, place.memory[name].weight);
    const rows = placesOf(sums.stacks).filter((place) => bytes(sums.scope.memory)(place) > 0);
    for (const name of ["allocated", "live"]) rows.sort((a, b) => bytes(name)(b) - bytes(name)(a));
    /** @type {Column<Place>[]} */
    const columns = [
        weightColumn(sums, "allocated", "Allocated", bytes("allocated")),
        ...countColumns(sums, (/** @type {Place} */ place) => place.memory.allocated.count),
        weightColumn(sums, "live", "Not freed", bytes("live")),
        weightColumn(sums, "leaked", "Left at rmmod", bytes("leaked")),
        PLACE_COLUMNS.func, PLACE_COLUMNS.line, PLACE_COLUMNS.source,
    ];
    return {rows, columns};
}

/**
 * @param {Sums} sums
 * @param {Place[]} rows
 */
function drawQueueDelays(sums, rows) {
    const {func, line, kind, longest} = PLACE_COLUMNS;
    /** @type {Column<Place>[]} */
    const columns = [
        weightColumn(sums, "cost", "Total", (place) => place.amount.weight),
        {key: "count", title: "Queued", value: ({amount}) => amount.count, text: ({amount}) => `${amount.count}`},
        weightColumn(sums, "mean", "Mean", ({amount}) => Math.floor(amount.weight / Math.max(1, amount.count))),
        longest, kind, func, line,
    ];
    return el("div", {}, el("h3", {}, "From being queued to running"), drawTable({name: "delays", columns, rows}));
}

/** @param {Sums} sums */
export function drawLines(sums) {
    const matches = searchMatcher();
    /** @param {Place} place */
    const found = ({site}) => !matches || matches(site.func.name, site.func.binary.name);
    const places = placesOf(sums.costs);
    const {rows, columns} = sums.scope.model.data.measure === "memory" ? memoryTable(sums) :
        {rows: places, columns: placeColumns(sums, places)};
    const delays = placesOf(sums.stacks.filter(({path}) => path.role === "queued")).filter(found);
    return el("div", {},
        drawTable({
            name: "lines", columns, rows: rows.filter(found), sortable: true,
            pick: ({site}) => ({function: site.func.key, line: site.line}),
            isPicked: ({site}) => site.func.key === setting("function") && site.line === setting("line"),
        }),
        delays.length > 0 && drawQueueDelays(sums, delays));
}
