// kp_diff's page: a flame graph of both sides, coloured by the change, over the command's table.

import {followAddress, go, setting, settingOf} from "./address.js";
import {CELL_FIELDS, NEUTRAL_COLOUR, decode, functionKey} from "./dataset.js";
import {byId, el, fill, swatch, tabs} from "./dom.js";
import {directionTabs, drawFlame, isInverted} from "./flame.js";
import {flameTree} from "./flame_tree.js";
import {weightText} from "./format.js";
import {arrangePanes} from "./panes.js";
import {drawShell, functionMatcher, readData, searchMatcher, startShell} from "./shell.js";
import {drawTable, readReport} from "./table.js";

/** @typedef {import("./table.js").ReportRow} ChangeRow */

/** @type {DiffData} */
const diff = readData();
const models = diff.sides.map(decode);
const TOTAL_KEY = functionKey("(total)", "(total)");

/** @param {ChangeRow} row */
function keyOfChange(row) {
    return functionKey(row.symbol[0], row.image[0]);
}

/**
 * A side's stacks, with their cost for each second, packet or the like as `a` (old) or `b` (new).
 * @param {DiffData["sides"][0]} side
 * @param {number} which
 * @returns {FlameStack[]}
 */
function stacksOfSide(side, which) {
    const {paths, groups} = models[which];
    const stacks = paths.map(({frame}) => ({frame, a: 0, b: 0}));
    for (let cell = 0, at = 0; at < side.cells.length; cell++, at += CELL_FIELDS) {
        if (groups[side.cells[at + 1]].event !== side.event) continue;
        stacks[side.cells[at]][which ? "b" : "a"] += side.amounts[2 * cell + 1] * side.weightFactor / side.size;
    }
    return stacks;
}

const comparedStacks = diff.sides.flatMap(stacksOfSide);
const verdicts = new Map(readReport(diff.functions).rows.map((row) => [keyOfChange(row), row.verdict[0]]));

/**
 * The callers of the compared code have none.
 * @param {FlameNode} node
 */
function verdictOf({func}) {
    return verdicts.get(func ? func.key : TOTAL_KEY) || "";
}

/**
 * @param {boolean} more
 * @param {number} strength from 0 to 1
 */
function changeColour(more, strength) {
    return `hsl(${more ? 6 : 212} 88% ${Math.round(84 - 20 * strength)}%)`;
}

/**
 * Only a change that is beyond noise in its function gets a strong colour. One that is unsure is
 * striped.
 * @param {FlameNode} node
 */
function colourOfChange(node) {
    const {a, b} = node;
    const verdict = verdictOf(node);
    const colour = changeColour(b > a, Math.abs(b - a) / Math.max(a, b));
    if (verdict === "unsure" && a !== b) {
        return `repeating-linear-gradient(135deg, ${colour} 0 4px, ${NEUTRAL_COLOUR} 4px 9px)`;
    }
    return verdict === (b > a ? "more" : "less") && a !== b ? colour : NEUTRAL_COLOUR;
}

/** @param {FlameNode} node */
function describeChange(node) {
    const {func, a, b} = node;
    const change = !a ? "new" : !b ? "gone" : `${b >= a ? "+" : ""}${(100 * (b / a - 1)).toFixed(1)}%`;
    const verdict = verdictOf(node) && `; ${func ? "the function's verdict" : "verdict"}: ${verdictOf(node)}`;
    return `${func ? `${func.name} in ${func.binary.name}` : "All, with callees"}: ` +
        `${weightText(a, diff.unit)} \u2192 ${weightText(b, diff.unit)} a ${diff.per} (${change})${verdict}`;
}

function drawLegend() {
    const entries = [[changeColour(true, 0.8), "more"], [changeColour(false, 0.8), "less"],
        [`repeating-linear-gradient(135deg, ${changeColour(true, 0.8)} 0 2px, ${NEUTRAL_COLOUR} 2px 4px)`, "unsure"],
        [NEUTRAL_COLOUR, "noise, or only a caller"]];
    return el("span", {class: "legend"}, ...entries.map(([colour, text]) => el("span", {}, swatch(colour), text)));
}

/** With both, a function that came or went is still in sight. */
function drawDiffFlame() {
    const width = settingOf("width", ["", "old", "new"]);
    const matches = functionMatcher();
    return [
        el("div", {class: "toolbar"},
            tabs("width", [["", "Both"], ["old", "Old"], ["new", "New"]], width, (value) => go({width: value})),
            drawLegend(), directionTabs()),
        ...drawFlame({
            root: flameTree(comparedStacks, isInverted()),
            pixels: byId("panes").clientWidth,
            size: ({a, b}) => (width === "new" ? 0 : a) + (width === "old" ? 0 : b),
            colour: colourOfChange,
            describe: describeChange,
            matches,
            hasMatch: !!matches && models.some(({funcs}) => funcs.some(matches)),
            picked: setting("function"),
        }),
    ];
}

function drawChanges() {
    const inclusive = setting("table") === "callees";
    const {columns, rows} = readReport(inclusive ? diff.functions : diff.table);
    const matches = searchMatcher();
    /** @param {ChangeRow} row */
    const colour = ({verdict: [verdict]}) =>
        ["more", "less"].includes(verdict) ? changeColour(verdict === "more", 0.8) : NEUTRAL_COLOUR;
    const table = drawTable({
        name: "changes", sortable: true,
        columns: columns.map((column) => column.key === "verdict" ? {...column, colour} : column),
        rows: rows.filter((row) => !matches || matches(row.symbol[0], row.image[0])),
        pick: (row) => ({function: keyOfChange(row)}),
        isPicked: (row) => keyOfChange(row) === setting("function"),
    });
    return [
        el("div", {class: "toolbar"}, tabs("table",
            [["", diff.inclusive ? "As kp_diff prints it" : "Own cost, as kp_diff prints it"],
                ["callees", "With callees, as in the graph"]],
            inclusive ? "callees" : "", (value) => go({table: value}))),
        el("div", {"class": "scroll", "data-scroll": `changes ${inclusive} ${setting("zoom")}`}, table),
    ];
}

function drawDiffPage() {
    drawShell([...diff.notes, ...diff.sides[1].notes]);
    fill(byId("filters"), el("div", {id: "sides"},
        ...diff.sides.map(({summary, words}) => el("p", {}, summary, el("code", {}, words.trim())))));
    arrangePanes(true);
    fill(byId("view"), ...drawDiffFlame());
    fill(byId("detail"), ...drawChanges());
}

function comparedText() {
    const {title, options} = diff.sides[1].measure;
    const words = [...options, ...(diff.inclusive ? ["--inclusive"] : []), diff.filter.trim()].join(" ").trim();
    return `${title}, old against new${words && `: ${words}`}`;
}

startShell(comparedText(), `on ${diff.host}, as cost for each ${diff.per}`, [
    {keys: "1 2 3", does: "Make the boxes as wide as both sides, the old or the new",
        action: (key) => go({width: ["", "old", "new"][Number(key) - 1]})},
    {keys: "b", does: "Turn the flame graph bottom up, or back",
        action: () => go({direction: isInverted() ? "" : "callers", zoom: ""})},
]);
followAddress(drawDiffPage);
