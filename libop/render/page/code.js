// A function's source or assembly, with the selection's cost on each row.

import {setting} from "./address.js";
import {commandFor, hasCommands, shellWord} from "./command.js";
import {el, hint} from "./dom.js";
import {capitalised, percentText, weightText} from "./format.js";
import {addAmount, addOwn, eachStackOf, noAmount} from "./sums.js";

/** @typedef {{self: Amount, total: Amount, irqsOff: number}} RowSum */

/**
 * As in kp_annotate --inclusive, a stack counts at the function's innermost frame in it.
 * @param {Sums} sums
 * @param {Func} func
 * @param {ListingRow[]} rows
 * @param {(site: Site) => number[]} rowsOf
 * @returns {RowSum[]}
 */
function sumRows(sums, func, rows, rowsOf) {
    const rowSums = rows.map(() => ({self: noAmount(), total: noAmount(), irqsOff: 0}));
    eachStackOf(sums, func, (stack, [{site}]) => {
        for (const sum of rowsOf(site).filter((row) => row >= 0).map((row) => rowSums[row])) {
            addAmount(sum.total, stack);
            if (stack.own === site) addOwn(sums, sum, stack);
        }
    });
    return rowSums;
}

/**
 * The rows of the line in the address. One with no cost, such as an unlock's, goes by its number.
 * @param {Model} model
 * @param {Func} func
 * @param {ListingRow[]} rows
 * @param {"source" | "assembly"} kind
 */
function pickedRows({sites}, func, rows, kind) {
    const picked = setting("line");
    const found = sites.filter((site) => picked && site.func === func && site.line === picked)
        .map((site) => kind === "source" ? site.sourceRow : site.assemblyRow).filter((row) => row >= 0);
    if (found.length || !picked || kind !== "source") return found;
    const number = picked.slice(picked.lastIndexOf(":") + 1);
    return [rows.findIndex(([type, text]) => type === "code" && text.trim().split(" ")[0] === number)]
        .filter((row) => row >= 0);
}

/**
 * @param {Scope} scope
 * @param {Func} func
 * @param {"source" | "assembly"} kind
 */
function annotateCommand(scope, func, kind) {
    return commandFor(`kp_annotate --${kind} --inclusive -i ${shellWord(func.name.replace(/,/g, "\\,"))}`, scope);
}

/**
 * @param {Sums} sums
 * @param {Func} func
 * @param {"source" | "assembly"} kind
 */
function explainNoCode({scope, functions}, func, kind) {
    const offered = hasCommands(scope) && functions[func.id].total.weight > 0;
    const site = scope.model.sites.find((other) => other.func === func && other.line === setting("line"));
    const line = !!site && !!site.line &&
        el("p", {class: "picked-line"}, el("code", {}, `${site.line}  ${site.text}`));
    if (func.binary.kind === "label") return hint("This stands for no code.");
    return el("div", {}, line, hint("Only the hottest functions have their code in this page.",
        offered && " For this one, run ",
        offered && el("code", {class: "command"}, annotateCommand(scope, func, kind))));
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
        return listing && listing.problem ? hint(capitalised(listing.problem)) : explainNoCode(sums, func, kind);
    }
    const rows = listing[kind];
    const rowSums = sumRows(sums, func, rows,
        (site) => kind === "source" ? [site.sourceRow, site.inlinedRow] : [site.assemblyRow]);
    const byWeight = [...rowSums].sort((a, b) => b.total.weight - a.total.weight);
    const lines = rows.map((row, at) => codeRow(sums, row, rowSums[at], byWeight[0].total.weight));
    const picked = pickedRows(sums.scope.model, func, rows, kind);
    const target = byWeight.find((sum) => picked.some((row) => rowSums[row] === sum)) || byWeight[0];
    for (const row of picked) lines[row].classList.add("picked-line");
    lines[rowSums.indexOf(target)].classList.add("target");
    return el("div", {},
        listing.doubted && el("p", {class: "warning pinned"},
            "This source file is not the one that was built, so its lines may be wrong."),
        el("table", {id: "code"},
            el("thead", {}, el("tr", {},
                el("th", {class: "number"}, measure.byEvent ? capitalised(counted) : "Self"),
                el("th", {class: "number", title: "The share of the selection, with callees"}, "Total"), el("th"))),
            el("tbody", {}, ...lines)),
        hasCommands(sums.scope) && byWeight[0].total.weight > 0 &&
            hint(el("code", {class: "command"}, annotateCommand(sums.scope, func, kind))));
}
