// The pane of the picked function: its source, its assembly, or its callers and callees.

import {go, setting, settingOf} from "./address.js";
import {drawCode} from "./code.js";
import {meaningOf} from "./dataset.js";
import {el, hint, swatch, tabs} from "./dom.js";
import {countText, weightText} from "./format.js";
import {amountText, countColumns, nameColumns, pickFunction, shareColumn} from "./functions.js";
import {addAmount, eachStackOf, entryOf, noAmount} from "./sums.js";
import {drawTable} from "./table.js";

/** @typedef {{func: Func, amount: Amount}} Neighbour */

/**
 * As in kp_report -c, a stack counts once for each caller and callee, and recursion is no call.
 * @param {Sums} sums
 * @param {Func} func
 * @returns {Neighbour[][]} callers and callees, the heaviest first
 */
function neighboursOf(sums, func) {
    /** @type {Map<Func, Amount>[]} */
    const found = [new Map(), new Map()];
    eachStackOf(sums, func, (stack, frames, callees) => {
        const callers = frames.flatMap(({parent}) => parent && parent.site.func !== func ? [parent.site.func] : []);
        [callers, callees].forEach((others, side) => {
            for (const other of new Set(others)) addAmount(entryOf(found[side], other, noAmount), stack);
        });
    });
    return found.map((amounts) => [...amounts].map(([other, amount]) => ({func: other, amount}))
        .filter(({amount}) => amount.weight > 0).sort((a, b) => b.amount.weight - a.amount.weight));
}

/**
 * @param {Sums} sums
 * @param {Func} func
 */
function drawCallers(sums, func) {
    /** @type {Column<Neighbour>[]} */
    const columns = [
        shareColumn(sums, "share", "Share", ({amount}) => amount.weight),
        ...countColumns(sums, (/** @type {Neighbour} */ {amount}) => amount.count),
        ...nameColumns(),
    ];
    return el("div", {}, ...neighboursOf(sums, func).flatMap((rows, side) => [
        el("h3", {}, side ? "It calls" : "It is called by"),
        rows.length ? drawTable({name: side ? "callees" : "callers", columns, rows, pick: pickFunction}) :
            hint(side ? "Nothing in this selection." : "No caller is known."),
    ]));
}

/**
 * A function with no source lines opens on what it does have.
 * @param {Model} model
 * @param {Func} func
 */
function usualPane({data}, func) {
    const listing = data.listings.find(({symbol}) => symbol === func.id);
    if (listing && listing.source.some(([kind]) => kind === "comment")) return "source";
    if (setting("line")) return "source";
    return listing && listing.assembly.length ? "assembly" : "callers";
}

/**
 * A function may have only what is no cost, such as its delays in a queue.
 * @param {Sums} sums
 * @param {FunctionSum} picked
 */
function drawFigures(sums, {func, self, total, irqsOff}) {
    const {kinds, measure} = sums.scope.model.data;
    /** @type {(title: string, text: string) => HTMLElement} */
    const figure = (title, text) => el("span", {}, el("b", {}, `${title} `), text);
    const besides = kinds.filter(({isBeside}) => isBeside).flatMap((kind) => {
        const sum = noAmount();
        for (const stack of sums.stacks) {
            if (stack.path.kind !== kind || stack.own.func !== func) continue;
            addAmount(sum, stack, stack.path.detail.signs.made);
        }
        const text = `${weightText(sum.weight, sums.unit)}, ${countText(sum.count, kind.counted)}`;
        return sum.count ? [figure(kind.title, text)] : [];
    });
    const costs = total.weight > 0 || total.count > 0;
    return el("p", {"id": "figures", "class": "figures", "data-weight": total.weight},
        costs && figure("Self", amountText(sums, self)),
        measure.byEvent && irqsOff > 0 && figure("Interrupts off", weightText(irqsOff, sums.unit)),
        costs && figure("With callees", amountText(sums, total)),
        ...besides,
        !costs && !besides.length && "It has none of this in the selection.",
        meaningOf(func) && el("span", {}, meaningOf(func)));
}

/**
 * @param {Sums} sums
 * @param {FunctionSum | null} picked
 */
export function drawDetail(sums, picked) {
    if (!picked) return [hint("Pick a function to see its source, its assembly and its callers.")];
    const {func} = picked;
    const pane = settingOf("pane", [usualPane(sums.scope.model, func), "source", "assembly", "callers"]);
    const shown = JSON.stringify([func.key, pane, setting("line"), setting("view"),
        {...sums.scope, model: sums.scope.model.data.measure.name}]);
    return [
        el("div", {class: "toolbar"},
            el("h2", {id: "picked"}, func.name), el("span", {}, swatch(func.binary.colour), func.binary.name),
            drawFigures(sums, picked),
            tabs("pane", [["source", "Source"], ["assembly", "Assembly"], ["callers", "Callers"]], pane,
                (value) => go({pane: value}))),
        el("div", {"class": "scroll", "data-scroll": shown, "tabindex": 0, "data-key": "detail"},
            pane === "source" || pane === "assembly" ? drawCode(sums, func, pane) : drawCallers(sums, func)),
    ];
}
