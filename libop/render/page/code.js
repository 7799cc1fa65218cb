// A function's source or assembly, with the selection's cost on each row.

import {setting} from "./address.js";
import {commandFor, shellWord} from "./command.js";
import {el, hint} from "./dom.js";
import {capitalised, percentText, weightText} from "./format.js";
import {addAmount, eachStackOf, noAmount} from "./sums.js";

/** @typedef {{self: Amount, total: Amount, irqsOff: number, named: boolean}} RowSum */

/**
 * As in kp_annotate --inclusive, a stack counts at the function's innermost frame in it.
 * @param {Sums} sums
 * @param {Func} func
 * @param {ListingRow[]} rows
 * @param {(site: Site) => number[]} rowsOf
 * @returns {RowSum[]}
 */
function sumRows(sums, func, rows, rowsOf) {
    const rowSums = rows.map(() => ({self: noAmount(), total: noAmount(), irqsOff: 0, named: false}));
    eachStackOf(sums, func, (stack, [{site}]) => {
        for (const sum of rowsOf(site).filter((row) => row >= 0).map((row) => rowSums[row])) {
            addAmount(sum.total, stack);
            sum.named = !!site.line && site.line === setting("line");
            if (stack.path.own !== site) continue;
            addAmount(sum.self, stack);
            sum.irqsOff += stack.path.detail.isIrqsOff ? stack.weight : 0;
        }
    });
    return rowSums;
}

/**
 * @param {Sums} sums
 * @param {ListingRow} row
 * @param {RowSum} sum
 * @param {number} hottest the largest weight of any row
 */
function codeRow(sums, [kind, text], {self, total, irqsOff}, hottest) {
    const running = sums.scope.model.data.measure.byEvent;
    const own = running ? `${self.count}` : weightText(self.weight, sums.unit);
    const line = el("tr", {class: kind},
        el("td", {"class": "number", "data-column": "self", "data-value": running ? self.count : self.weight},
            self.weight > 0 && own),
        el("td", {"class": "number", "data-column": "total", "data-value": total.weight},
            total.weight > 0 && percentText(total.weight, sums.total.weight)),
        el("td", {"data-column": "text"}, kind === "part" ? `       \u21b3 ${text}` : text,
            running && irqsOff > 0 &&
                el("em", {}, `  [interrupts off: ${weightText(irqsOff, sums.unit)}, which ended here]`)));
    if (kind === "code" && total.weight > 0) line.style.setProperty("--heat", `${0.1 + 0.9 * total.weight / hottest}`);
    return line;
}

/**
 * @param {Sums} sums
 * @param {Func} func
 * @param {"source" | "assembly"} kind
 */
export function drawCode(sums, func, kind) {
    const {listings, measure, counted} = sums.scope.model.data;
    const listing = listings.find(({symbol}) => symbol === func.id);
    if (!listing || !listing[kind].length) {
        const command = commandFor(`kp_annotate --${kind} --inclusive -i ${shellWord(func.name)}`, sums.scope);
        return listing && listing.problem ? hint(capitalised(listing.problem)) :
            func.binary.kind === "label" ? hint("This stands for no code.") :
                hint("Only the hottest functions have their code in this page. For this one, run ",
                    el("code", {}, command));
    }
    const rows = listing[kind];
    const rowSums = sumRows(sums, func, rows,
        (site) => kind === "source" ? [site.sourceRow, site.inlinedRow] : [site.assemblyRow]);
    const byWeight = [...rowSums].sort((a, b) => b.total.weight - a.total.weight);
    const lines = rows.map((row, at) => codeRow(sums, row, rowSums[at], byWeight[0].total.weight));
    lines[rowSums.indexOf(byWeight.find(({named}) => named) || byWeight[0])].classList.add("target");
    return el("div", {},
        listing.doubted && el("p", {class: "warning pinned"},
            "This source file is not the one that was built, so its lines may be wrong."),
        el("table", {id: "code"},
            el("thead", {}, el("tr", {},
                el("th", {class: "number"}, measure.byEvent ? capitalised(counted) : "Self"),
                el("th", {class: "number", title: "The share of the selection, with callees"}, "Total"), el("th"))),
            el("tbody", {}, ...lines)));
}
