// The view that the page opens on: the findings of kp_report --summary, and where the selection's
// cost lies.

import {go, setting} from "./address.js";
import {commandFor} from "./command.js";
import {functionKey} from "./dataset.js";
import {button, el, hint} from "./dom.js";
import {capitalised, countText, weightText} from "./format.js";
import {pickFunction, rankedFunctions, shareColumn} from "./functions.js";
import {PER_MEASURE, eventsOf, isNarrowed, models, profile} from "./selection.js";
import {binaryOf, entryOf} from "./sums.js";
import {drawTable, readReport} from "./table.js";

const CARD_ROWS = 6;
const FINDINGS_AT_FIRST = 5;

/** @typedef {{name: string, weight: number, colour?: string, pick: Record<string, string>}} Share */

/**
 * The settings that show a finding's line. It is of the whole export, so nothing may stay left out.
 * @param {Finding} finding
 */
function settingsFor({isOfCalls, measure, symbol, image, line}) {
    const everything = {from: "", to: "", context: "", task: "", device: "", binary: "", memory: "", search: ""};
    if (isOfCalls) {
        const slowest = profile.slowCalls.findIndex((call) => call.symbol === symbol && call.image === image);
        return {...everything, view: "calls", call: slowest < 0 ? "" : `${slowest}`};
    }
    return {...everything, ...PER_MEASURE, measure, function: functionKey(symbol, image), line, pane: ""};
}

/**
 * @param {Finding} finding
 * @param {number} rank
 */
function drawFinding(finding, rank) {
    const size = finding.packets ? countText(finding.packets, "packets") :
        weightText(finding.bytes || finding.time, finding.bytes ? "bytes" : "nanoseconds");
    const show = () => {
        go(/** @type {Record<string, string>} */ (settingsFor(finding)));
        document.dispatchEvent(new Event("picked"));
    };
    return el("li", {},
        button(`finding-${rank}`, show, {class: "finding"},
            el("b", {class: "size"}, size),
            el("span", {class: finding.suspect ? "suspect" : "cost"}, finding.suspect ? "suspect" : "cost"),
            el("span", {class: "kind"}, finding.kind),
            el("code", {}, finding.symbol), el("span", {class: "where"}, finding.line || finding.image)),
        el("p", {}, finding.text), el("code", {class: "command"}, finding.command));
}

/**
 * They are worked out when the page is made, so they cannot follow the selection.
 * @param {Scope} scope
 */
function drawFindings(scope) {
    const [sampled] = models.filter(({data}) => data.measure.byEvent);
    const running = {...scope, model: sampled, event: 0};
    const otherEvent = scope.model === sampled && eventsOf(sampled).length > 1 &&
        hint("They are of time, whichever event is chosen.");
    const shown = profile.findings.slice(0, setting("findings") ? undefined : FINDINGS_AT_FIRST);
    const more = countText(profile.findings.length - shown.length, "smaller findings");
    const list = [el("p", {id: "verdict"}, profile.verdict),
        el("ol", {id: "findings"}, ...shown.map(drawFinding)),
        shown.length < profile.findings.length &&
            hint(button("more-findings", () => go({findings: "all"}), {}, `Show ${more}`)),
        ...profile.remarks.map((remark) => hint(remark))];
    if (!isNarrowed(scope)) return [el("h3", {}, "Findings"), otherEvent, ...list];
    return [el("h3", {}, "Findings in the whole export"), otherEvent,
        hint("For those of this selection, run ", el("code", {}, commandFor("kp_report --summary", running))),
        ...list];
}

/**
 * @param {Sums} sums
 * @param {string} name
 * @param {Share[]} shares
 */
function drawCard(sums, name, shares) {
    const rows = shares.filter(({weight}) => weight > 0).sort((a, b) => b.weight - a.weight).slice(0, CARD_ROWS);
    /** @type {Column<Share>[]} */
    const columns = [
        shareColumn(sums, "share", "Share", ({weight}) => weight),
        {key: "name", title: capitalised(name), text: (row) => row.name,
            colour: rows.some(({colour}) => colour) ? ({colour}) => colour || "" : undefined},
    ];
    return drawTable({name: `by-${name.split(/\W/)[0]}`, columns, rows, pick: ({pick}) => pick});
}

/**
 * @param {Sums} sums
 * @param {"context" | "task" | "device"} field
 * @returns {Share[]}
 */
function sharesByGroup(sums, field) {
    /** @type {Map<string, Share>} */
    const shares = new Map();
    for (const [group, weight] of sums.groups) {
        const name = group[field];
        entryOf(shares, name, () => ({name, weight: 0, pick: {[field]: field === "task" ? `=${name}` : name}}))
            .weight += weight;
    }
    return [...shares.values()];
}

/**
 * Each module that a stack passes through, as the choice of Through counts it; or else its own binary.
 * @param {Path} path
 */
function binariesOf(path) {
    const modules = path.throughs.map(([binary]) => binary).filter(({kind}) => kind === "module");
    return modules.length ? modules : [binaryOf(path)];
}

/** @param {Sums} sums */
function sharesByBinary(sums) {
    /** @type {Map<Binary, Share>} */
    const shares = new Map();
    for (const {path, weight} of sums.costs) {
        for (const binary of binariesOf(path)) {
            const {name, colour, kind, selected} = binary;
            const offered = kind !== "label" && (selected || !sums.scope.model.data.narrowed);
            entryOf(shares, binary, () => ({name, colour, weight: 0, pick: {binary: offered ? name : ""}}))
                .weight += weight;
        }
    }
    return [...shares.values()];
}

/** @param {Sums} sums */
function drawCards(sums) {
    const functions = rankedFunctions(sums).slice(0, CARD_ROWS).map((sum) =>
        ({name: sum.func.name, weight: sum.self.weight, colour: sum.func.binary.colour, pick: pickFunction(sum)}));
    return [el("h3", {}, "Where the selection's cost lies"), el("div", {class: "cards"},
        drawCard(sums, "function, self", functions),
        drawCard(sums, "driver with callees, or other binary", sharesByBinary(sums)),
        drawCard(sums, "context", sharesByGroup(sums, "context")),
        drawCard(sums, "task", sharesByGroup(sums, "task")),
        sums.scope.model.groups.some(({device}) => device !== "unknown") &&
            drawCard(sums, "device", sharesByGroup(sums, "device")))];
}

/**
 * Like the findings, it is worked out when the page is made.
 * @param {Scope} scope
 */
function drawOwnTable(scope) {
    const {table, measure} = scope.model.data;
    if (!table) return [];
    const narrowed = isNarrowed(scope);
    return [el("h3", {}, narrowed ? `${measure.title} in the whole export` : measure.title),
        narrowed && hint("For those of this selection, run ", el("code", {}, commandFor("kp_report", scope))),
        el("div", {class: "wide"}, drawTable({name: "own-table", ...readReport(table)}))];
}

/**
 * What follows the selection comes first once there is one.
 * @param {Sums} sums
 * @param {HTMLElement | null} emptiness why the selection has nothing, if so
 */
export function drawSummary(sums, emptiness) {
    const parts = [[...drawOwnTable(sums.scope), ...drawFindings(sums.scope)],
        emptiness ? [emptiness] : drawCards(sums)];
    return el("div", {id: "summary"}, ...(isNarrowed(sums.scope) || emptiness ? parts.reverse() : parts).flat());
}
