// The table of source lines: the rows of kp_report for a measure that has places, and else those of
// --by=line. A driver's running time is mostly in what it calls, so that is --inclusive too.

import {go, setting} from "./address.js";
import {button, el} from "./dom.js";
import {capitalised, durationText} from "./format.js";
import {countColumns, irqsOffColumns, shareColumn, weightColumn} from "./functions.js";
import {searchMatcher} from "./shell.js";
import {addAmount, addOwn, entryOf, hasDriver, isSelected, noAmount} from "./sums.js";
import {drawTable} from "./table.js";

const WAKERS_NAMED = 3;

/**
 * @typedef {object} Place
 * @property {Site} site
 * @property {Detail} detail
 * @property {Amount} amount
 * @property {Amount} self
 * @property {number} irqsOff
 * @property {number} longest
 * @property {Record<string, Amount>} balances
 * @property {Map<string, {site: Site, count: number, weight: number}>} wakers
 */

/**
 * As kp_site_text().
 * @param {Site} site
 */
function siteText({func, line}) {
    return line ? `${func.name} (${line})` : func.name;
}

/** @param {Scope} scope */
export function linesHaveCallees(scope) {
    return scope.model.data.measure.byEvent && hasDriver(scope);
}

/**
 * With callees, those are the innermost frames of the selected functions.
 * @param {Scope} scope
 * @param {Stack} stack
 */
function creditedSites(scope, {path, own, first}) {
    if (!linesHaveCallees(scope)) return [own];
    /** @type {Map<Func, Site>} */
    const sites = new Map();
    for (let frame = /** @type {Frame | null} */ (path.frame); frame && frame.depth >= first; frame = frame.parent) {
        const {site} = frame;
        if (isSelected(scope, site.func.binary) && !sites.has(site.func)) sites.set(site.func, site);
    }
    return [...sites.values()];
}

/**
 * @param {Place} place
 * @param {Stack} stack
 */
function addToPlace(place, stack) {
    const {detail, waker} = stack.path;
    if (detail.signs.made || !waker) addAmount(place.amount, stack);
    place.longest = Math.max(place.longest, stack.longest);
    for (const [name, sign] of Object.entries(detail.signs)) addAmount(place.balances[name], stack, sign);
    if (waker) addAmount(entryOf(place.wakers, siteText(waker), () => ({site: waker, ...noAmount()})), stack);
}

/**
 * @param {Sums} sums
 * @param {Stack[]} stacks
 * @returns {Place[]} the heaviest first
 */
function placesOf(sums, stacks) {
    const {hasPlaces} = sums.scope.model.data.measure;
    /** @type {Map<string, Place>} */
    const places = new Map();
    for (const stack of stacks) {
        const {detail} = stack.path;
        for (const site of creditedSites(sums.scope, stack)) {
            const place = entryOf(places, `${site.func.id} ${hasPlaces && detail.name} ${site.line}`, () => ({
                site, detail, amount: noAmount(), self: noAmount(), irqsOff: 0, longest: 0, wakers: new Map(),
                balances: {made: noAmount(), live: noAmount(), leaked: noAmount(), held: noAmount()},
            }));
            addToPlace(place, stack);
            if (site === stack.own) addOwn(sums, place, stack);
        }
    }
    return [...places.values()].sort((a, b) => b.amount.weight - a.amount.weight);
}

/** @param {Site} site */
function pickLine({func, line}) {
    return {function: func.key, line};
}

/** @param {Site} site */
function linkTo(site) {
    const link = button(`waker-${siteText(site)}`, () => go(pickLine(site)), {class: "link"}, siteText(site));
    link.addEventListener("click", (event) => {
        event.stopPropagation();
        document.dispatchEvent(new Event("picked"));
    });
    return link;
}

/**
 * As in view/measures/waits.c: holders that share the waits are told apart by their time.
 * @template Part
 * @param {Place} place
 * @param {(site: Site) => Part} draw
 */
function wakerParts({wakers, detail}, draw) {
    const byTime = detail.isLock && wakers.size > 1;
    const named = [...wakers.values()].sort((a, b) => byTime ? b.weight - a.weight : b.count - a.count)
        .slice(0, WAKERS_NAMED);
    return [named.length && detail.isLock ? "held by " : "",
        ...named.flatMap(({site, count, weight}, at) =>
            [at ? ", " : "", draw(site), byTime ? ` for ${durationText(weight)}` : ` x${count || 1}`]),
        wakers.size > WAKERS_NAMED ? ` and ${wakers.size - WAKERS_NAMED} more` : ""];
}

/** @type {Pick<import("./table.js").TableOptions<Place>, "pick" | "isPicked">} */
const PICKED_BY_LINE = {
    pick: ({site}) => pickLine(site),
    isPicked: ({site}) => site.func.key === setting("function") && site.line === setting("line"),
};

/** @type {Record<string, Column<Place>>} */
const PLACE_COLUMNS = {
    func: {key: "function", title: "Function", text: ({site}) => site.func.name,
        colour: ({site}) => site.func.binary.colour},
    line: {key: "line", title: "Line", text: ({site}) => site.line},
    source: {key: "source", title: "Source", text: ({site}) => site.text},
    kind: {key: "kind", title: "Kind", text: ({detail}) => detail.name},
    longest: {key: "longest", title: "Longest", value: ({longest}) => longest,
        text: ({longest}) => durationText(longest)},
    wakers: {key: "wakers", title: "Woken by", text: (place) => wakerParts(place, siteText).join(""),
        parts: (place) => wakerParts(place, linkTo)},
};

/**
 * @param {Sums} sums
 * @param {Place[]} places
 * @returns {Column<Place>[]}
 */
function placeColumns(sums, places) {
    const {measure} = sums.scope.model.data;
    const {func, line, source, kind, longest, wakers} = PLACE_COLUMNS;
    const callees = linesHaveCallees(sums.scope);
    /** @type {Column<Place>[]} */
    const figures = [
        shareColumn(sums, "share", callees ? "With callees" : "Share", (place) => place.amount.weight),
        ...(callees ? [shareColumn(sums, "self", "Self", (/** @type {Place} */ {self}) => self.weight)] : []),
        weightColumn(sums, "cost", "Total", (place) => place.amount.weight),
        ...countColumns(sums, (/** @type {Place} */ place) => place.amount.count),
        ...irqsOffColumns(sums, places),
    ];
    const kinds = measure.hasPlaces && !measure.onlyIrqsOff && places.some(({detail}) => detail.name) ? [kind] : [];
    return [...figures, ...(measure.hasLongest ? [longest] : []), ...kinds, func, line,
        measure.hasWakers ? wakers : source];
}

/**
 * A free whose allocation was lost would make a sum negative.
 * @param {Sums} sums
 * @param {Stack[]} stacks
 */
function balanceTable(sums, stacks) {
    /** @param {string} name @returns {(place: Place) => number} */
    const bytes = (name) => (place) => Math.max(0, place.balances[name].weight);
    // What an earlier session has left is live, though this one has not allocated it.
    const shown = sums.scope.balance === "made" ? ["made", "live"] : [sums.scope.balance];
    const rows = placesOf(sums, stacks).filter((place) => shown.some((name) => bytes(name)(place) > 0));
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
 * @param {Stack[]} stacks
 */
function besideTable(sums, beside, stacks) {
    const {func, line, kind, longest} = PLACE_COLUMNS;
    /** @type {Column<Place>[]} */
    const columns = [
        weightColumn(sums, "cost", "Total", (place) => place.amount.weight),
        {key: "count", title: capitalised(beside.counted), value: ({amount}) => amount.count,
            text: ({amount}) => `${amount.count}`},
        weightColumn(sums, "mean", "Mean", ({amount}) => Math.floor(amount.weight / Math.max(1, amount.count))),
        longest, kind, func, line,
    ];
    return {rows: placesOf(sums, stacks), columns};
}

/** @param {Sums} sums */
export function drawLines(sums) {
    const matches = searchMatcher();
    /** @param {Place} place */
    const found = ({site}) => !matches || matches(site.func.name, site.func.binary.name);
    const {hasBalances} = sums.scope.model.data.measure;
    // These only tell the wakers of waits that a flush had stored while they were open.
    const restated = sums.stacks.filter(({path}) => !hasBalances && path.waker && !path.detail.signs.made);
    const places = placesOf(sums, [...sums.costs, ...restated]).filter(({amount}) => amount.count || amount.weight);
    const {rows, columns} = hasBalances ? balanceTable(sums, sums.stacks.filter(({path}) => !path.kind.isBeside)) :
        {rows: places, columns: placeColumns(sums, places)};
    const besides = sums.scope.model.data.kinds.filter(({isBeside}) => isBeside).map((kind) => {
        const stacks = sums.stacks.filter(({path}) => path.kind === kind);
        const table = hasBalances ? balanceTable(sums, stacks) : besideTable(sums, kind, stacks);
        const own = table.rows.filter(found);
        return own.length > 0 && el("div", {}, el("h3", {}, kind.title),
            drawTable({name: kind.counted, columns: table.columns, rows: own, ...PICKED_BY_LINE}));
    });
    return el("div", {},
        drawTable({name: "lines", columns, rows: rows.filter(found), sortable: true, ...PICKED_BY_LINE}),
        ...besides);
}
