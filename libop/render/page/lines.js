// The table of source lines. For a measure that has places, these are the rows of kp_report.

import {setting} from "./address.js";
import {el} from "./dom.js";
import {capitalised, durationText} from "./format.js";
import {countColumns, shareColumn, weightColumn} from "./functions.js";
import {searchMatcher} from "./shell.js";
import {addAmount, entryOf, noAmount} from "./sums.js";
import {drawTable} from "./table.js";

const WAKERS_NAMED = 3;

/**
 * @typedef {object} Place
 * @property {Site} site
 * @property {Detail} detail
 * @property {Amount} amount
 * @property {number} longest
 * @property {Record<string, Amount>} balances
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
        const {own, detail, waker} = stack.path;
        const place = entryOf(places, `${own.func.id} ${detail.name} ${own.line}`, () => ({
            site: own, detail, amount: noAmount(), longest: 0, wakers: new Map(),
            balances: {made: noAmount(), live: noAmount(), leaked: noAmount()},
        }));
        addAmount(place.amount, stack);
        place.longest = Math.max(place.longest, stack.longest);
        for (const [name, sign] of Object.entries(detail.signs)) addAmount(place.balances[name], stack, sign);
        // As in profile/query/places.c: with a count of 0, it ended a wait that was counted while it was open.
        const woken = {count: Math.max(stack.count, 1), weight: 0};
        if (waker) addAmount(entryOf(place.wakers, siteText(waker), noAmount), woken);
    }
    return [...places.values()].sort((a, b) => b.amount.weight - a.amount.weight);
}

/** @param {Place} place */
function wakersText({wakers, detail}) {
    const named = [...wakers].sort((a, b) => b[1].count - a[1].count).slice(0, WAKERS_NAMED)
        .map(([name, {count}]) => `${name} x${count}`).join(", ");
    const more = wakers.size > WAKERS_NAMED ? ` and ${wakers.size - WAKERS_NAMED} more` : "";
    return `${named && detail.isLock ? "held by " : ""}${named}${more}`;
}

/** @type {Record<string, Column<Place>>} */
const PLACE_COLUMNS = {
    func: {key: "function", title: "Function", text: ({site}) => site.func.name,
        colour: ({site}) => site.func.binary.colour},
    line: {key: "line", title: "Line", text: ({site}) => site.line},
    source: {key: "source", title: "Source", text: ({site}) => site.text},
    kind: {key: "kind", title: "Kind", text: ({detail}) => detail.name},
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
    const kinds = !measure.onlyIrqsOff && places.some(({detail}) => detail.name) ? [kind] : [];
    return [...figures, ...(measure.hasLongest ? [longest] : []), ...kinds, func, line,
        measure.hasWakers ? wakers : source];
}

/**
 * A free whose allocation was lost would make a sum negative.
 * @param {Sums} sums
 */
function balanceTable(sums) {
    /** @param {string} name @returns {(place: Place) => number} */
    const bytes = (name) => (place) => Math.max(0, place.balances[name].weight);
    const rows = placesOf(sums.stacks).filter((place) => bytes(sums.scope.balance)(place) > 0);
    for (const name of ["made", "live"]) rows.sort((a, b) => bytes(name)(b) - bytes(name)(a));
    /** @type {Column<Place>[]} */
    const columns = [
        weightColumn(sums, "allocated", "Allocated", bytes("made")),
        ...countColumns(sums, (/** @type {Place} */ place) => place.balances.made.count),
        weightColumn(sums, "live", "Not freed", bytes("live")),
        weightColumn(sums, "leaked", "Left at rmmod", bytes("leaked")),
        PLACE_COLUMNS.func, PLACE_COLUMNS.line, PLACE_COLUMNS.source,
    ];
    return {rows, columns};
}

/**
 * @param {Sums} sums
 * @param {Kind} beside
 * @param {Place[]} rows
 */
function drawBeside(sums, beside, rows) {
    const {func, line, kind, longest} = PLACE_COLUMNS;
    /** @type {Column<Place>[]} */
    const columns = [
        weightColumn(sums, "cost", "Total", (place) => place.amount.weight),
        {key: "count", title: capitalised(beside.counted), value: ({amount}) => amount.count,
            text: ({amount}) => `${amount.count}`},
        weightColumn(sums, "mean", "Mean", ({amount}) => Math.floor(amount.weight / Math.max(1, amount.count))),
        longest, kind, func, line,
    ];
    return el("div", {}, el("h3", {}, beside.title), drawTable({name: beside.counted, columns, rows}));
}

/** @param {Sums} sums */
export function drawLines(sums) {
    const matches = searchMatcher();
    /** @param {Place} place */
    const found = ({site}) => !matches || matches(site.func.name, site.func.binary.name);
    const places = placesOf(sums.costs);
    const {rows, columns} = sums.scope.model.data.measure.hasBalances ? balanceTable(sums) :
        {rows: places, columns: placeColumns(sums, places)};
    const besides = sums.scope.model.data.kinds.filter(({isBeside}) => isBeside).map((kind) => {
        const own = placesOf(sums.stacks.filter(({path}) => path.kind === kind)).filter(found);
        return own.length > 0 && drawBeside(sums, kind, own);
    });
    return el("div", {},
        drawTable({
            name: "lines", columns, rows: rows.filter(found), sortable: true,
            pick: ({site}) => ({function: site.func.key, line: site.line}),
            isPicked: ({site}) => site.func.key === setting("function") && site.line === setting("line"),
        }),
        ...besides);
}
