// The table of functions, and which of them is picked.

import {setting} from "./address.js";
import {capitalised, countText, percentText, weightText} from "./format.js";
import {functionMatcher} from "./shell.js";
import {hasDriver, isSelected, sumMatches} from "./sums.js";
import {drawTable} from "./table.js";

/** @param {FunctionSum} sum */
function hasCost({func, total}) {
    return !func.isMarker && (total.weight > 0 || total.count > 0);
}

/**
 * By their own cost, as kp_report -l ranks them.
 * @param {Sums} sums
 */
export function rankedFunctions(sums) {
    const {byEvent} = sums.scope.model.data.measure;
    /** @param {FunctionSum} sum */
    const own = ({self, irqsOff}) => self.weight + (byEvent ? irqsOff : 0);
    return sums.functions.filter(hasCost).sort((a, b) =>
        own(b) - own(a) || b.total.weight - a.total.weight || (a.func.name < b.func.name ? -1 : 1));
}

/**
 * The one in the address, or else the driver function that has most cost in itself and in the other
 * binaries that it calls.
 * @param {Sums} sums
 */
export function pickedFunction(sums) {
    const named = sums.functions.find(({func}) => func.key === setting("function"));
    if (named) return named;
    /** @param {Binary} binary */
    const isDriver = (binary) => hasDriver(sums.scope) ? isSelected(sums.scope, binary) : binary.kind === "module";
    const weights = new Float64Array(sums.functions.length);
    for (const {path, first, weight} of sums.costs) {
        let frame = /** @type {Frame | null} */ (path.frame);
        while (frame && !isDriver(frame.site.func.binary) && !frame.site.func.entersInterrupt) frame = frame.parent;
        if (frame && frame.depth >= first && isDriver(frame.site.func.binary)) weights[frame.site.func.id] += weight;
    }
    const best = weights.reduce((found, weight, id) => weight > weights[found] ? id : found, 0);
    return weights[best] > 0 ? sums.functions[best] : rankedFunctions(sums)[0] || null;
}

/**
 * "1.20 ms, 3 samples, 12.00%"
 * @param {Sums} sums
 * @param {Amount} amount
 */
export function amountText(sums, {count, weight}) {
    const {counted} = sums.scope.model.data;
    return [weightText(weight, sums.unit), ...(counted ? [countText(count, counted)] : []),
        percentText(weight, sums.total.weight)].join(", ");
}

/**
 * A share of the selection, with a bar.
 * @template Row
 * @param {Sums} sums
 * @param {string} key
 * @param {string} title
 * @param {(row: Row) => number} weight
 * @returns {Column<Row>}
 */
export function shareColumn(sums, key, title, weight) {
    const whole = sums.total.weight;
    return {key, title, value: weight, text: (row) => percentText(weight(row), whole),
        share: (row) => weight(row) / whole};
}

/**
 * @template Row
 * @param {Sums} sums
 * @param {string} key
 * @param {string} title
 * @param {(row: Row) => number} weight
 * @returns {Column<Row>}
 */
export function weightColumn(sums, key, title, weight) {
    return {key, title, value: weight, text: (row) => weight(row) ? weightText(weight(row), sums.unit) : ""};
}

/**
 * None where the measure mixes things that cannot be counted together.
 * @template Row
 * @param {Sums} sums
 * @param {(row: Row) => number} count
 * @returns {Column<Row>[]}
 */
export function countColumns(sums, count) {
    const title = capitalised(sums.scope.model.data.counted);
    return title ? [{key: "count", title, value: count, text: (row) => `${count(row)}`}] : [];
}

/**
 * @param {Sums} sums
 * @param {{irqsOff: number}[]} rows
 * @returns {Column<{irqsOff: number}>[]}
 */
export function irqsOffColumns(sums, rows) {
    const {onlyIrqsOff, byEvent} = sums.scope.model.data.measure;
    if (onlyIrqsOff || !rows.some(({irqsOff}) => irqsOff)) return [];
    return [weightColumn(sums, "irqs-off", byEvent ? "Interrupts off" : "Of that, irqs off", (row) => row.irqsOff)];
}

/** @returns {Column<{func: Func}>[]} */
export function nameColumns() {
    return [
        {key: "function", title: "Function", text: ({func}) => func.name},
        {key: "binary", title: "Binary", text: ({func}) => func.binary.name, colour: ({func}) => func.binary.colour},
    ];
}

/** @param {{func: Func}} row */
export function pickFunction({func}) {
    return {function: func.key, line: ""};
}

/**
 * What the search finds, in words; "" if there is none.
 * @param {Sums} sums
 */
export function searchResult(sums) {
    const matches = functionMatcher();
    if (!matches) return "";
    const found = sums.functions.filter((sum) => hasCost(sum) && matches(sum.func));
    const {self, total} = sumMatches(sums, matches);
    if (!found.length) return "No function in this selection matches.";
    return `${countText(found.length, "functions")} found: ${percentText(total.weight, sums.total.weight)} ` +
        `with callees, ${percentText(self.weight, sums.total.weight)} self.`;
}

/**
 * As in kp_report --inclusive, the callers of the selected code are not listed, unless searched for.
 * @param {Sums} sums
 * @param {FunctionSum | null} picked
 */
export function drawFunctions(sums, picked) {
    const matches = functionMatcher();
    const rows = rankedFunctions(sums).filter(({func, outside}) => matches ? matches(func) : !outside);
    /** @type {Column<FunctionSum>[]} */
    const columns = [
        shareColumn(sums, "self", "Self", (row) => row.self.weight),
        shareColumn(sums, "total", "With callees", (row) => row.total.weight),
        ...nameColumns(),
        ...countColumns(sums, (/** @type {FunctionSum} */ row) => row.self.count),
        weightColumn(sums, "cost", "Own cost", (row) => row.self.weight),
        ...irqsOffColumns(sums, rows),
    ];
    return drawTable({name: "functions", columns, rows, sortable: true, pick: pickFunction,
        isPicked: (row) => row === picked});
}
